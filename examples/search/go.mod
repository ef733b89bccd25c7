module github.com/tilego/tilego/examples/search

go 1.26.0

replace github.com/tilego/tilego => ../..

require (
	github.com/tilego/tilego v0.0.0-00010101000000-000000000000
	golang.org/x/text v0.45.0
)

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)
