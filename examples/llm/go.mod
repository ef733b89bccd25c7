module github.com/tilego/tilego/examples/llm

go 1.26.0

replace github.com/tilego/tilego => ../..

require (
	github.com/pkoukk/tiktoken-go v0.1.8
	github.com/tilego/tilego v0.0.0-00010101000000-000000000000
)

require (
	github.com/dlclark/regexp2 v1.10.0 // indirect
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/google/uuid v1.3.0 // indirect
	github.com/rogpeppe/go-internal v1.16.0 // indirect
	github.com/stretchr/testify v1.8.4 // indirect
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
)
