package mirror_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the expected effects in testdata")

// TestScripts runs each file in testdata, whose README explains the language.
// Indented lines are what the command above them is expected to print.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts in testdata: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
				t.Errorf("%s (-want +got):\n%s", file, diff)
			}
		})
	}
}

// play returns the script with the output of this run.
func play(t *testing.T, script string) string {
	s := newSession(t)
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.out.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			s.run(parse(t, words))
		}
	}
	return s.out.String()
}

// command is a verb, its plain words, and its key=value options.
type command struct {
	t       *testing.T
	verb    string
	words   []string
	options map[string]string
}

func parse(t *testing.T, words []string) *command {
	c := &command{t: t, verb: words[0], options: map[string]string{}}
	for _, word := range words[1:] {
		if key, value, found := strings.Cut(word, "="); found {
			c.options[key] = value
		} else {
			c.words = append(c.words, word)
		}
	}
	return c
}

// word takes the next plain word.
func (c *command) word() string {
	if len(c.words) == 0 {
		c.t.Fatalf("%s: a word is missing", c.verb)
	}
	word := c.words[0]
	c.words = c.words[1:]
	return word
}

// rest takes the remaining plain words.
func (c *command) rest() []string {
	words := c.words
	c.words = nil
	return words
}

func (c *command) flag(name string) bool {
	i := slices.Index(c.words, name)
	if i >= 0 {
		c.words = slices.Delete(c.words, i, i+1)
	}
	return i >= 0
}

func (c *command) option(key, otherwise string) string {
	value, found := c.options[key]
	if !found {
		return otherwise
	}
	delete(c.options, key)
	return value
}

func (c *command) list(key string) []string {
	return strings.FieldsFunc(c.option(key, ""), func(r rune) bool { return r == ',' })
}

func (c *command) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		c.t.Fatalf("%s: %v", c.verb, err)
	}
	return d
}

func (c *command) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		c.t.Fatalf("%s: %v", c.verb, err)
	}
	return n
}
