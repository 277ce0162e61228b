package object

// IsSecret reports whether the object is a Secret.
func (id ID) IsSecret() bool { return id.Group == "" && id.Kind == "Secret" }

// Concealed stands for a Secret's value in a [Change].
type Concealed struct{}

// WithoutData returns a Secret's state less its values.
func (o *Object) WithoutData() *Object {
	bare := *o
	content := []byte{'{'}
	for key, value := range o.content.members() {
		if string(key) != `"data"` && string(key) != `"stringData"` {
			content = appendMember(content, key, value)
		}
	}
	content = append(content, '}')
	bare.content = content
	return &bare
}

// Data returns all of a Secret's values, mirrored or not, in base64.
func (o *Object) Data() Fields {
	data, _ := o.Content()["data"].(Fields)
	return data
}
