package cluster

import (
	"strings"
	"sync"
)

// logBuffer collects a program's output while others read it.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// tail returns the last lines, ready to be appended to an error message.
func (b *logBuffer) tail() string {
	const keep = 40
	text := strings.TrimSpace(b.String())
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return "; the output ends:\n" + strings.Join(lines[max(0, len(lines)-keep):], "\n")
}
