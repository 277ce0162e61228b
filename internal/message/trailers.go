package message

import (
	"fmt"
	"strings"

	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	authorTrailer  = "Backflow-Author: "
	managerTrailer = "Backflow-Field-Manager: "
	causeTrailer   = "Backflow-Cause: "
	// coversTrailer is followed by "<target> <collection> <first>..<last>".
	coversTrailer = "Backflow-Covers: "
)

// trailers is never empty, so the last paragraph of a message is always ours.
func trailers(c Commit) string {
	var b strings.Builder
	if c.Cause == Edit && c.Author == (object.Author{}) {
		b.WriteString(authorTrailer + "unknown\n")
	} else {
		b.WriteString(causeTrailer + string(c.Cause) + "\n")
	}
	for _, manager := range c.Managers {
		b.WriteString(managerTrailer + oneLine(manager) + "\n")
	}
	for _, r := range c.Covers {
		b.WriteString(coversTrailer + oneLine(fmt.Sprintf("%s %s %s..%s", r.Target, r.Collection, r.First, r.Last)) + "\n")
	}
	return b.String()
}

// isTrailer reports whether a line passes for one of ours, or credits somebody as Co-authored-by does.
func isTrailer(line string) bool {
	key, _, found := strings.Cut(strings.ToLower(line), ":")
	key = strings.TrimSpace(key)
	return found && !strings.Contains(key, " ") && (strings.HasPrefix(key, "backflow-") || strings.HasSuffix(key, "-by"))
}

func lastParagraph(message string) string {
	message = strings.TrimSpace(message)
	return message[strings.LastIndex(message, "\n\n")+1:]
}

// HasTrailers reports whether a message ends as those of Backflow do.
func HasTrailers(message string) bool {
	paragraph := strings.TrimSpace(lastParagraph(message))
	return strings.HasPrefix(paragraph, authorTrailer) || strings.HasPrefix(paragraph, causeTrailer)
}

// Covers returns what the trailers of a message say that its commit holds.
func Covers(message string) []model.Coverage {
	var covers []model.Coverage
	for line := range strings.Lines(lastParagraph(message)) {
		value, isCovers := strings.CutPrefix(line, coversTrailer)
		fields := strings.Fields(value)
		if !isCovers || len(fields) != 3 {
			continue
		}
		if first, last, isRange := strings.Cut(fields[2], ".."); isRange {
			source := model.Source{Target: model.TargetID(fields[0]), Collection: model.CollectionID(fields[1])}
			covers = append(covers, model.Coverage{Source: source, First: first, Last: last})
		}
	}
	return covers
}
