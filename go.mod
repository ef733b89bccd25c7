module github.com/tilego/tilego

go 1.26
