module github.com/tilego/tilego/gomlx

go 1.27

require (
	github.com/gomlx/compute v0.1.47
	github.com/gomlx/gomlx v0.28.52
	github.com/schollz/progressbar/v3 v3.19.0
	github.com/tilego/tilego v0.0.0-20270101094154-932119c79b47
)

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/mitchellh/colorstring v0.0.0-20190213212951-d06e56a500db // indirect
	github.com/pkg/errors v0.9.1 // indirect
	github.com/rivo/uniseg v0.4.7 // indirect
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba // indirect
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/term v0.40.0 // indirect
	k8s.io/klog/v2 v2.140.0 // indirect
)

// For work in a checkout. Users get the version above, so raise it when this module needs something newer.
replace github.com/tilego/tilego => ../
