package render

import (
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// ParseImage splits a reference into its name, tag and digest, which are the result's new ones.
func ParseImage(reference string) (i types.Image) {
	i.NewName, i.Digest, _ = strings.Cut(reference, "@")
	if at := strings.LastIndex(i.NewName, ":"); at > strings.LastIndex(i.NewName, "/") && at < len(i.NewName)-1 {
		i.NewName, i.NewTag = i.NewName[:at], i.NewName[at+1:]
	}
	return i
}

// FormatImage is the reverse of ParseImage.
func FormatImage(i types.Image) string {
	reference := i.NewName
	if i.NewTag != "" {
		reference += ":" + i.NewTag
	}
	if i.Digest != "" {
		reference += "@" + i.Digest
	}
	return reference
}

// ParseOverride reads an argument of "kustomize edit set image": [name=]image[:tag][@digest].
func ParseOverride(text string) types.Image {
	if name, reference, renamed := strings.Cut(text, "="); renamed {
		image := ParseImage(reference)
		image.Name = name
		return image
	}
	image := ParseImage(text)
	image.Name, image.NewName = image.NewName, ""
	return image
}

// FormatOverride is the reverse of ParseOverride.
func FormatOverride(i types.Image) string {
	if i.NewName != "" {
		return i.Name + "=" + FormatImage(i)
	}
	return i.Name + FormatImage(i)
}
