// Package manifest reads manifests as people keep them, and writes them back with
// their comments and their order. A document that is not changed keeps its very text.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "sigs.k8s.io/yaml"
)

// Document is one of a file's.
type Document struct {
	// Origin is its file and first line.
	Origin string
	// Value is what kubectl reads it as, before any change. It is nil if there are only comments.
	Value any

	text    string
	root    *yaml.Node
	changed bool
}

// marker starts or ends a document wherever it stands, even inside a block of text.
var marker = regexp.MustCompile(`^(---|\.\.\.)([ \t]+|\n|$)`)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read takes YAML documents, or JSON values, which become YAML.
func Read(name string, file io.Reader) ([]*Document, error) {
	data, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var documents []*Document
	for _, part := range split(lineEnds.Replace(string(data))) {
		for _, text := range fromJSON(part.text) {
			document := &Document{Origin: fmt.Sprintf("%s:%d", name, part.line), text: text}
			if err := document.parse(part.line); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			documents = append(documents, document)
		}
	}
	return documents, nil
}

type part struct {
	line int
	text string
}

func split(text string) (parts []part) {
	var current strings.Builder
	first, number := 1, 0
	finish := func() {
		if strings.TrimSpace(current.String()) != "" {
			parts = append(parts, part{first, current.String()})
		}
		current.Reset()
	}
	for line := range strings.Lines(text) {
		number++
		// Files that were joined each bring their byte-order mark.
		if line = strings.TrimPrefix(line, "\uFEFF"); marker.MatchString(line) {
			finish()
			if line, first = marker.ReplaceAllString(line, ""), number; line == "" {
				first++
			}
		} else if strings.HasPrefix(line, "%YAML") {
			line = "\n"
		}
		current.WriteString(line)
	}
	finish()
	return parts
}

// fromJSON returns text as it is, unless all of it is JSON objects or arrays.
func fromJSON(text string) (documents []string) {
	if first := strings.TrimSpace(text)[0]; first != '{' && first != '[' {
		return []string{text}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			return []string{text}
		}
		objects, isArray := value.([]any)
		if !isArray {
			objects = []any{value}
		}
		for _, object := range objects {
			converted, err := kubeyaml.Marshal(object)
			if err != nil {
				return []string{text}
			}
			documents = append(documents, string(converted))
		}
	}
}

func (d *Document) parse(line int) error {
	var root yaml.Node
	if err := load(d.text, &root); err != nil {
		// Again in its place, so that the error has the file's line.
		return cmp.Or(load(strings.Repeat("\n", line-1)+d.text, &root), err)
	}
	var err error
	if d.Value, err = valueOf(d.text); err != nil {
		return fmt.Errorf("the document at line %d: %w", line, err)
	}
	if d.Value != nil {
		d.root = &root
	}
	return nil
}

// load also refuses a key that is given twice, of which one would be lost, and text after the document.
func load(text string, root *yaml.Node) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(root); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	var next yaml.Node
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return cmp.Or(err, fmt.Errorf("line %d: a document must start with --- on a line of its own", next.Line))
	}
	return root.Decode(new(any))
}

func valueOf(text string) (value any, _ error) {
	data, err := kubeyaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// Of returns a new document.
func Of[T any](object T) (*Document, error) {
	data, err := kubeyaml.Marshal(object)
	if err != nil {
		return nil, err
	}
	d := &Document{text: string(data)}
	return d, d.parse(1)
}

// Text returns the document as it now is.
func (d *Document) Text() (string, error) {
	if !d.changed {
		return d.text, nil
	}
	var wanted any
	if err := d.root.Decode(&wanted); err != nil {
		return "", err
	}
	// The encoder can change the line breaks in a block of text, so its work is checked.
	for _, quoting := range []yaml.Style{0, yaml.FoldedStyle, yaml.LiteralStyle} {
		visit(d.root, func(node *yaml.Node) {
			if node.Style&quoting != 0 {
				node.Style = yaml.DoubleQuotedStyle
			}
			if node.Tag == mergeTag { // or it is spelt out
				node.Tag = ""
			}
		})
		var text strings.Builder
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if !indentsLists(d.root) {
			encoder.CompactSeqIndent()
		}
		var written any
		if err := errors.Join(encoder.Encode(d.root), encoder.Close()); err != nil {
			return "", err
		}
		if yaml.Unmarshal([]byte(text.String()), &written) == nil && reflect.DeepEqual(written, wanted) {
			return text.String(), nil
		}
	}
	return "", fmt.Errorf("%s cannot be written back as it was", d.Origin)
}

// indentsLists reports whether the author puts a list's dashes to the right of its key.
func indentsLists(root *yaml.Node) (indents bool) {
	visit(root, func(node *yaml.Node) {
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			indents = indents || value.Kind == yaml.SequenceNode && value.Style == 0 && value.Line > key.Line && key.Line > 0 && value.Column > key.Column
		}
	})
	return indents
}

// YAML joins documents.
func YAML(documents []*Document) (string, error) {
	var all strings.Builder
	for i, document := range documents {
		text, err := document.Text()
		if err != nil {
			return "", err
		}
		if i > 0 {
			all.WriteString("---\n")
		}
		if all.WriteString(text); !strings.HasSuffix(text, "\n") {
			all.WriteString("\n")
		}
	}
	return all.String(), nil
}

// JSON returns the documents' objects as one List.
func JSON(documents []*Document) (string, error) {
	list := struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Items      []any  `json:"items"`
	}{"v1", "List", []any{}}
	for _, document := range documents {
		text, err := document.Text()
		if err != nil {
			return "", err
		}
		value, err := valueOf(text)
		if err != nil {
			return "", err
		}
		for _, object := range objectsIn(value, "") {
			list.Items = append(list.Items, object.Value)
		}
	}
	data, err := json.MarshalIndent(list, "", "    ")
	return string(data) + "\n", err
}
