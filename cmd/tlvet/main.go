// Command tlvet checks tilego kernels, by itself or as `go vet -vettool=$(which tlvet)`.
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/tilego/tilego/tlvet"
)

func main() { singlechecker.Main(tlvet.Analyzer) }
