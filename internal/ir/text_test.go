package ir_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
	"github.com/tilego/tilego/internal/testing/randprog"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// sampler has every kind of attribute, type, hint and block.
const sampler = `func @sampler(%p: ptr<f32> {divisibility=[16] alias=2}, %q: ptr<i8, constant>, %n: i32 {range=[-1, 9]}) {
	%0 = const<-64> : i64
	%1 = const<1> : i1
	%x = const<-0> : f32
	%x.1 = const<1e+30> : f64
	%x.2 = const<-Inf> : f32
	%größe = const<0x7fc00001> : f32
	%2 = const<0x3c00> : f16
	%3 = view %p, %0, %0, %0, %0 : view<f32>[2, 3]
	%4 = viewload<0, 1> volatile streaming %3, %x, %0, %0 : f32[2, 3]
	viewstore %3, %4, %0, %0
	%5 = permute<1, 0> %4 : f32[3, 2] {contiguity=[1, 1] constancy=[3, 1]}
	%6 = slice<0, 1> %5 : f32[2, 2]
	%7 = scan<1> reverse %6 : f32[2, 2] (%a: f32, %b: f32) {
		%8 = math<"fmod"> %a, %b : f32
		yield %8
	}
	%9 = atomic<add, acqrel, system> %p, %x, %1 : f32
	%10, %11 = asm<"mov $0, \"> // $1\";\n", "=r,=r,r", 1, true> %n : i32, i32
	%12 = intrinsic<threadid> : i32
	intrinsic<async.wait count=2>
	%13 = while %n : i32 (%i: i32) {
		%14 = cmp<ult> %i, %n : i1
		yield %14, %i
	} do (%i.1: i32) {
		if %1 {
			exit
		}
		%15 = if %1 : i32 {
			yield %n
		} else {
			yield %i.1
		}
		yield %15
	}
	for %n, %n, %n (%16: i32) {
		barrier implied lanewise
	}
	return %13, %7
}
`

func TestTextAsWritten(t *testing.T) {
	for name, text := range map[string]string{
		"clean":    sampler,
		"windows":  "\ufeff" + strings.ReplaceAll(sampler, "\n", "\r\n"),
		"comments": "// head\n\n" + strings.ReplaceAll(sampler, "\n", " // tail\n\n"),
	} {
		f, err := parse.Func(name, text, thread.ParseIntrinsic)
		if err != nil {
			t.Fatal(err)
		}
		if got := ir.Print(f); got != sampler {
			t.Errorf("%s: printed as\n%s", name, got)
		}
	}
}

// roundTrip checks that all of f but its names and positions survives as text.
func roundTrip(t *testing.T, f *ir.Func) {
	t.Helper()
	text := ir.Print(f)
	back, err := parse.Func("printed", text, thread.ParseIntrinsic)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	if again := ir.Print(back); again != text {
		t.Fatalf("printed as\n%s\nand then as\n%s", text, again)
	}
	if !reflect.DeepEqual(anonymous(f), anonymous(back)) {
		t.Fatalf("the text leaves something out:\n%s", text)
	}
}

func anonymous(f *ir.Func) *ir.Block {
	f = f.Clone()
	forget := func(values []*ir.Value) {
		for _, v := range values {
			v.Name = ""
		}
	}
	forget(f.Body.Params)
	for op := range f.All() {
		op.Pos = diag.Pos{}
		forget(op.Results)
		for _, block := range op.Blocks {
			forget(block.Params)
		}
	}
	return f.Body
}

func TestRandomProgramsRoundTrip(t *testing.T) {
	for seed := range uint64(40) {
		roundTrip(t, randprog.Generate(seed).Func)
	}
}

func TestLaunchesRoundTrip(t *testing.T) {
	root := testenv.Shared(t, "launches")
	files, err := fs.Glob(os.DirFS(root), "*/*.zip")
	if len(files) == 0 {
		t.Fatalf("no launch files in %s (%v)", root, err)
	}
	for _, name := range files {
		file, err := launch.Open(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		kernel, err := source.Recorded(file, false)
		if err != nil {
			t.Fatal(err)
		}
		f, err := kernel.Build(front.Binding{})
		if err != nil {
			t.Fatal(err)
		}
		roundTrip(t, f)
	}
}

func TestPrintTakesBrokenIR(t *testing.T) {
	f := ir.NewFunc("a kernel")
	ir.NewBuilder(f).Do(ir.OpStore, nil, nil, ir.NewFunc("other").AddParam("2x", ir.Scalar(ir.I8)))
	if got, want := ir.Print(f), "func @a_kernel() {\n\tstore %<nil>, %_2x\n}\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for end := 0; end <= len(sampler); end += 7 {
		f.Add(sampler[:end])
	}
	f.Add(sampler)
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := parse.Func("fuzz", text, thread.ParseIntrinsic); err == nil {
			roundTrip(t, parsed)
		}
	})
}
