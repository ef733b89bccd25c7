package load

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// selector reports whether a Go file is part of a build, going by its name and its build constraints.
type selector func(name string, text []byte) (bool, error)

// thisProgram selects the files from which the running program was built, so that it and its kernels see the same
// declarations. The environment in which it runs has no say.
func thisProgram() selector {
	context := build.Context{
		GOOS: runtime.GOOS, GOARCH: runtime.GOARCH, Compiler: runtime.Compiler,
		ReleaseTags: build.Default.ReleaseTags, ToolTags: build.Default.ToolTags,
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return selectorOf(context, false)
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "-tags":
			context.BuildTags = append(context.BuildTags, strings.Split(setting.Value, ",")...)
		case "-race", "-msan", "-asan":
			context.BuildTags = append(context.BuildTags, setting.Key[1:])
		case "CGO_ENABLED":
			context.CgoEnabled = setting.Value == "1"
		case "GOAMD64":
			context.ToolTags = withLevel(context.ToolTags, setting.Value)
		case "GOEXPERIMENT":
			context.ToolTags = withExperiments(context.ToolTags, setting.Value)
		}
	}
	return selectorOf(context, strings.HasSuffix(info.Path, ".test"))
}

// withLevel returns tags with those for a level of amd64, such as v3, in place of the environment's.
func withLevel(tags []string, level string) []string {
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return strings.HasPrefix(tag, "amd64.") })
	for _, known := range []string{"v1", "v2", "v3", "v4"} {
		if known <= level {
			tags = append(tags, "amd64."+known)
		}
	}
	return tags
}

// withExperiments returns tags with the experiments in a list, such as "simd,nogreenteagc", turned on or off.
func withExperiments(tags []string, list string) []string {
	tags = slices.Clone(tags)
	for experiment := range strings.SplitSeq(list, ",") {
		name, off := strings.CutPrefix(experiment, "no")
		tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == "goexperiment."+name })
		if !off {
			tags = append(tags, "goexperiment."+name)
		}
	}
	return tags
}

// goCommand selects the files that `go build` would in this environment: by GOOS, GOARCH, and -tags in GOFLAGS.
func goCommand() selector {
	context := build.Default
	for flag := range strings.FieldsSeq(os.Getenv("GOFLAGS")) {
		if tags, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "tags="); ok {
			context.BuildTags = strings.Split(tags, ",")
		}
	}
	return selectorOf(context, false)
}

func selectorOf(context build.Context, withTests bool) selector {
	return func(name string, text []byte) (bool, error) {
		if isTest(name) && !withTests {
			return false, nil
		}
		return matches(context, name, text)
	}
}

// anyBuild selects the files of all platforms and tags.
func anyBuild(name string, _ []byte) (bool, error) { return !isTest(name), nil }

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

func matches(context build.Context, name string, text []byte) (bool, error) {
	if isUTF16(text) {
		text = nil // for the parser to refuse by name
	}
	context.OpenFile = func(string) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF")))), nil
	}
	selected, err := context.MatchFile("", filepath.Base(name))
	return selected && (context.CgoEnabled || !importsC(text)), err
}

// importsC reports whether a file needs cgo, which is a constraint that no line states.
func importsC(text []byte) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.ImportsOnly)
	return err == nil && slices.ContainsFunc(file.Imports, isC)
}

func isC(spec *ast.ImportSpec) bool { return spec.Path.Value == `"C"` }

// isConstrained reports whether some builds leave a file out.
func isConstrained(name string, file *ast.File) bool {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if comment.Pos() < file.Package && (constraint.IsGoBuild(comment.Text) || constraint.IsPlusBuild(comment.Text)) {
				return true
			}
		}
	}
	everywhere, _ := matches(build.Context{}, name, nil)
	return !everywhere || slices.ContainsFunc(file.Imports, isC)
}
