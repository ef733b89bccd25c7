package tune

import (
	"strings"
	"testing"
)

func TestTextKeepsWhatItsAuthorWrote(t *testing.T) {
	const head, added = "tilego tuning 1\n", "M | K | f[1] | n=9"
	for _, test := range []struct{ name, before, want string }{
		{"a new file", "", head + added + "\n"},
		{"only comments", "# mine", "# mine\n" + head + added + "\n"},
		{"order, blanks and repeats", "# a\n\n" + head + "Z|K|f[1]|n=1\n\n  # b\nA | K | f[1] | n=1\nA | K | f[1] | n=2\n\n", "*" + added + "\n"},
		{"Windows", "\uFEFFtilego tuning 1\r\n# a\r\n", "*" + added + "\r\n"},
		{"old Macs", "tilego tuning 1\r", "*" + added + "\r"},
		{"no last line ending", "tilego tuning 1\r\n# a", "*\r\n" + added + "\r\n"},
		{"a new choice", head + "M\t| K |  f[1]  |\tn=1 \r\n# end", head + "M\t| K |  f[1]  |\tn=9 \r\n# end"},
		{"the same choice", head + "M|K|f[1]|n=9", "*"},
		{"the later of two lines", head + "M | K | f[1] | n=1\nM | K | f[1] | n=2\n", head + "M | K | f[1] | n=1\n" + added + "\n"},
	} {
		var f File
		if err := f.Parse([]byte(test.before)); err != nil {
			t.Fatal(err)
		}
		e, _ := parseEntry(added)
		f.set(e)
		if got, want := string(f.Text()), strings.Replace(test.want, "*", test.before, 1); got != want {
			t.Errorf("%s: got %q, want %q", test.name, got, want)
		}
	}
}

func TestParseMergesFiles(t *testing.T) {
	var f File
	for _, text := range []string{
		"tilego tuning 1\n# first\nB | K | f[1] | n=1\n",
		"# first\r\ntilego tuning 1\r\n# second\r\nA | K | f[1] | n=2\r\nB | K | f[1] | n=3\r\n",
	} {
		if err := f.Parse([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	if err := f.Parse([]byte("tilego tuning 1\nC | K | f[1] | n=4\nmistake")); err == nil {
		t.Error("a mistake was let through")
	}
	if got, want := string(f.Text()), "tilego tuning 1\n# first\nB | K | f[1] | n=3\n# second\nA | K | f[1] | n=2\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
