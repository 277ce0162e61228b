package kustomize

import (
	"bytes"
	"slices"
	"strings"
)

// envLine is where a key stands in an env file.
type envLine struct {
	value string
	// The line is from start to next. Its name ends at assign, and its value at end.
	start, assign, end, next int
}

func findEnv(content []byte, key string) (envLine, bool) {
	start := len(content) - len(bytes.TrimPrefix(content, []byte("\ufeff")))
	for line := range bytes.Lines(content[start:]) {
		text := strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r")
		if name, value, _ := strings.Cut(text, "="); strings.TrimLeft(name, " \t") == key {
			return envLine{value: value, start: start, assign: start + len(name), end: start + len(text), next: start + len(line)}, true
		}
		start += len(line)
	}
	return envLine{}, false
}

func setEnv(content []byte, key, value string) []byte {
	if line, found := findEnv(content, key); found {
		return slices.Concat(content[:line.assign], []byte("="+value), content[line.end:])
	}
	end := "\n"
	if bytes.Contains(content, []byte("\r\n")) {
		end = "\r\n"
	}
	if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		return slices.Concat(content, []byte(end+key+"="+value))
	}
	return slices.Concat(content, []byte(key+"="+value+end))
}

func removeEnv(content []byte, key string) []byte {
	line, _ := findEnv(content, key)
	return append(append([]byte{}, content[:line.start]...), content[line.next:]...)
}
