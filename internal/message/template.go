package message

import (
	"errors"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"

	"backflow.dev/backflow/internal/folder"
	"backflow.dev/backflow/internal/model"
	"backflow.dev/backflow/internal/object"
)

const (
	maxTemplateOutput = 64 << 10
	maxTemplateItems  = 100
	maxFormat         = 80
)

var errTooLong = errors.New("the text is too long for a commit message")

// Template is a user's own form of commit message.
type Template struct{ parsed *template.Template }

// templateData is what a template can use. Users' templates depend on these names.
type templateData struct {
	Subject, Body string
	Cause         string
	Author        object.Author
	Target        string
	Count         int
	Objects       []templateObject
}

type templateObject struct {
	Action, Group, Kind, Namespace, Name string
	Fields                               []string
}

// ParseTemplate also tries the template, so that a wrong field name is found
// before the first commit. Empty text gives nil, the built-in message.
func ParseTemplate(text string) (*Template, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	parsed, err := template.New("messageTemplate").
		Funcs(functions()).Parse(text)
	if err == nil {
		err = checkBounded(parsed.Root, 0)
	}
	t := &Template{parsed: parsed}
	if err == nil {
		_, err = t.execute(sampleCommit(), "Subject", "Body")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the fields are .Subject, .Body, .Cause, .Author, .Target, .Count and .Objects", err)
	}
	return t, nil
}

// functions replaces the built-in ones with which a template could grow a
// string without end.
func functions() template.FuncMap {
	unavailable := func(...any) (string, error) { return "", errors.New("use printf, join, lower or upper") }
	return template.FuncMap{
		"lower": strings.ToLower, "upper": strings.ToUpper,
		"print": unavailable, "println": unavailable, "html": unavailable, "js": unavailable, "urlquery": unavailable,
		"join": func(items []string, separator string) (string, error) {
			if len(separator) > maxFormat {
				return "", errTooLong
			}
			return strings.Join(items, separator), nil
		},
		"printf": func(format string, args ...any) (string, error) {
			if len(format) > maxFormat || len(args) > maxFormat/2 {
				return "", errTooLong
			}
			if text := fmt.Sprintf(format, args...); len(text) <= maxTemplateOutput {
				return text, nil
			}
			return "", errTooLong
		},
	}
}

func sampleCommit() Commit {
	return Commit{Cause: Edit, Targets: []model.TargetID{"shop/web"}, Objects: []folder.ObjectChange{{
		ID: object.ID{Kind: "ConfigMap", Namespace: "shop", Name: "web"}, Op: object.Set,
		Fields: []object.Change{{Path: object.Path{{Key: "data"}}}},
	}}}
}

// checkBounded refuses what could keep a worker busy without end: recursion,
// and ranges over anything but the data's own lists.
func checkBounded(list *parse.ListNode, ranges int) error {
	if list == nil {
		return nil
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		depth := ranges
		switch n := node.(type) {
		case *parse.TemplateNode:
			return errors.New("a template may not call another")
		case *parse.IfNode:
			branch = &n.BranchNode
		case *parse.WithNode:
			branch = &n.BranchNode
		case *parse.RangeNode:
			over := n.Pipe.Cmds[len(n.Pipe.Cmds)-1].String()
			isList := !strings.Contains(over, " ") && (strings.HasSuffix(over, ".Objects") || strings.HasSuffix(over, ".Fields"))
			if branch, depth = &n.BranchNode, ranges+1; !isList || depth > 2 {
				return errors.New("range works only over .Objects and an object's .Fields")
			}
		default:
			continue
		}
		if err := errors.Join(checkBounded(branch.List, depth), checkBounded(branch.ElseList, depth)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Template) execute(c Commit, subject, body string) (string, error) {
	data := templateData{
		Subject: subject, Body: body, Cause: string(c.Cause), Count: len(c.Objects),
		Author: object.Author{Name: oneLine(c.Author.Name), Email: oneLine(c.Author.Email)},
	}
	if len(c.Targets) > 0 {
		data.Target = string(c.Targets[0])
	}
	for _, o := range c.Objects[:min(len(c.Objects), maxTemplateItems)] {
		item := templateObject{Action: verb(o.Op), Group: o.ID.Group, Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: oneLine(o.ID.Name)}
		for _, change := range o.Fields[:min(len(o.Fields), maxTemplateItems)] {
			item.Fields = append(item.Fields, oneLine(change.Path.String()))
		}
		data.Objects = append(data.Objects, item)
	}
	var out boundedBuilder
	if err := t.parsed.Execute(&out, data); err != nil {
		return "", err
	}
	text := strings.TrimSpace(strings.ReplaceAll(out.text.String(), "\x00", ""))
	if text == "" {
		return "", errors.New("the template gives an empty message")
	}
	return text, nil
}

type boundedBuilder struct{ text strings.Builder }

func (b *boundedBuilder) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxTemplateOutput {
		return 0, errTooLong
	}
	return b.text.Write(p)
}
