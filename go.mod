module github.com/tilego/tilego

go 1.26.0

require (
	github.com/ebitengine/purego v0.11.3
	golang.org/x/mod v0.44.0
	golang.org/x/sys v0.50.0
	golang.org/x/tools v0.53.0
)

require (
	golang.org/x/sync v0.25.0 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)
