package export

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"backflow.dev/backflow/internal/gitrepo"
	"backflow.dev/backflow/internal/workspace"
	"backflow.dev/backflow/internal/yamledit"
)

const noFile = "/dev/null"

// Diff returns a change as a unified diff, in which the file goes by the given
// name. UTF-16 is shown as UTF-8.
func Diff(files workspace.Files, change gitrepo.Change, name string) (string, error) {
	from, to := label("a", name), label("b", name)
	old, err := files.Read(change.Path)
	if errors.Is(err, fs.ErrNotExist) {
		from = noFile
	} else if err != nil {
		return "", err
	}
	if change.Remove {
		to = noFile
	}
	before, after := readable(old), readable(change.Content)
	if before == after { // an empty file comes or goes
		return fmt.Sprintf("--- %s\n+++ %s\n", from, to), nil
	}
	return udiff.ToUnified(from, to, before, udiff.Lines(before, after), udiff.DefaultContextLines)
}

func label(side, name string) string {
	name = side + "/" + strings.TrimPrefix(path.Clean(name), "/")
	if strings.Contains(name, " ") {
		name += "\t" // tells patch where the name ends
	}
	return name
}

// readable leaves UTF-8 as it is, since a patch applies only if it has the file's byte-order mark.
func readable(content []byte) string {
	if text, _, err := yamledit.DecodeText(content); err == nil && !utf8.Valid(content) {
		return text
	}
	return string(content)
}

// Colorize adds a terminal's colours to the diff of one file.
func Colorize(diff string) string {
	const bold, red, green, cyan, headerLines = 1, 31, 32, 36, 2
	var out strings.Builder
	number := 0
	for line := range strings.Lines(diff) {
		color := 0
		switch number++; {
		case number <= headerLines:
			color = bold
		case line[0] == '-':
			color = red
		case line[0] == '+':
			color = green
		case line[0] == '@':
			color = cyan
		default:
			out.WriteString(line)
			continue
		}
		fmt.Fprintf(&out, "\x1b[%dm%s\x1b[m\n", color, strings.TrimRight(line, "\r\n"))
	}
	return out.String()
}
