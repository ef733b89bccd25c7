package exec

import (
	"io/fs"
	"strings"
	"testing/fstest"

	"github.com/tilego/tilego/internal/graph/packed"
	"github.com/tilego/tilego/kernels/template"
)

// libraries are what generated kernels may import.
var libraries = map[string]fs.FS{
	"github.com/tilego/tilego/kernels/template":      template.Source(),
	"github.com/tilego/tilego/internal/graph/packed": packed.Source(),
}

// sourcesOf returns the files of a generated kernel. What it imports is vendored, so that only the functions which it calls are
// checked, and kept in memory with it.
func sourcesOf(kernel string) (fs.FS, error) {
	files := fstest.MapFS{"fused.go": {Data: []byte(kernel)}}
	for path, library := range libraries {
		if !strings.Contains(kernel, `"`+path+`"`) {
			continue
		}
		entries, err := fs.ReadDir(library, ".")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			text, err := fs.ReadFile(library, entry.Name())
			if err != nil {
				return nil, err
			}
			files["vendor/"+path+"/"+entry.Name()] = &fstest.MapFile{Data: text}
		}
	}
	return files, nil
}
