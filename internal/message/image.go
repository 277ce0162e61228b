package message

import (
	"regexp"
	"strings"

	"backflow.dev/backflow/internal/object"
)

// image is a container's image. The end of it is the news, so it is never cut there.
type image string

var (
	imageSyntax = regexp.MustCompile(`^[\w./:@-]{1,500}$`)
	longDigest  = regexp.MustCompile(`(@\w+:[0-9a-f]{12})[0-9a-f]+$`)
)

// imageAt returns a field's value if that is an image, with its digest abbreviated.
func imageAt(field object.Path, value any) (image, bool) {
	text, _ := value.(string)
	if len(field) == 0 || field[len(field)-1].Key != "image" || !imageSyntax.MatchString(text) {
		return "", false
	}
	return image(longDigest.ReplaceAllString(text, "$1")), true
}

// base leaves out the registry and its folders.
func (i image) base() string { return string(i[strings.LastIndex(string(i), "/")+1:]) }

// version is the tag and the digest, and empty without either.
func (i image) version() string {
	if at := strings.IndexAny(i.base(), ":@"); at >= 0 {
		return i.base()[at+1:]
	}
	return ""
}

func (i image) repository() string {
	return strings.TrimRight(strings.TrimSuffix(string(i), i.version()), ":@")
}

// retagged reports whether both are versions of one repository.
func retagged(from, to image) bool {
	return from.repository() == to.repository() && from.version() != "" && to.version() != ""
}

// imageNames are the ways to name the image that a change sets, longest first.
func imageNames(c object.Change) []string {
	to, isImage := imageAt(c.Path, c.New)
	if !isImage {
		return nil
	}
	names := []string{string(to), to.base()}
	if from, _ := imageAt(c.Path, c.Old); retagged(from, to) {
		tag, _, _ := strings.Cut(to.version(), "@")
		names = append(names, to.version(), tag)
	}
	return names
}

// describeImage is empty unless a change sets an image.
func describeImage(c object.Change) string {
	from, wasImage := imageAt(c.Path, c.Old)
	to, isImage := imageAt(c.Path, c.New)
	switch {
	case isImage && c.Op == object.Add:
		return "set to " + string(to)
	case !isImage || !wasImage:
		return ""
	case retagged(from, to):
		return from.version() + " -> " + to.version()
	default:
		return string(from) + " -> " + string(to)
	}
}

// former is the value that a change replaced.
func former(c object.Change) string {
	if from, wasImage := imageAt(c.Path, c.Old); wasImage {
		return string(from)
	}
	return object.Brief(c.Old)
}
