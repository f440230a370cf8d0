package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"gomodules.xyz/jsonpatch/v2"
)

const mergeTag = "!!merge"

var unescaper = strings.NewReplacer("~1", "/", "~0", "~")

// Patch makes changes below a pointer. It adds the mappings that lead to them. What an
// anchor shares is copied before it is changed, so that its other users keep what they had.
func (d *Document) Patch(pointer string, operations []jsonpatch.Operation) error {
	for _, operation := range operations {
		if err := d.apply(strings.Split(pointer+operation.Path, "/")[1:], operation); err != nil {
			return fmt.Errorf("%s %s: %w", operation.Operation, pointer+operation.Path, err)
		}
		d.changed = true
	}
	return nil
}

func (d *Document) apply(path []string, operation jsonpatch.Operation) error {
	parent := d.root.Content[0]
	for _, step := range path[:len(path)-1] {
		d.own(parent)
		at, err := locate(parent, unescaper.Replace(step))
		if err != nil || at == len(parent.Content) {
			return fmt.Errorf("there is no %s", step)
		}
		parent = parent.Content[at]
	}
	d.own(parent)
	at, err := locate(parent, unescaper.Replace(path[len(path)-1]))
	if err != nil {
		return err
	}
	inList := parent.Kind == yaml.SequenceNode
	if operation.Operation == "remove" {
		d.remove(parent, at, inList)
		return nil
	}
	added, err := Of(operation.Value)
	if err != nil {
		return err
	}
	value := added.root.Content[0]
	if inList && operation.Operation == "add" {
		parent.Content = slices.Insert(parent.Content, at, value)
		return nil
	}
	visit(parent.Content[at], d.release)
	value.LineComment, parent.Content[at] = parent.Content[at].LineComment, value
	return nil
}

// remove hands the comments on lines of their own to a neighbour, since they may be about more.
func (d *Document) remove(parent *yaml.Node, at int, inList bool) {
	width := 2
	if inList {
		width = 1
	}
	from := at + 1 - width
	var comments []string
	for _, node := range parent.Content[from : at+1] {
		visit(node, d.release)
		visit(node, func(node *yaml.Node) { comments = append(comments, node.HeadComment, node.FootComment) })
	}
	join := func(parts ...string) string {
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
	}
	switch parent.Content = slices.Delete(parent.Content, from, at+1); {
	case from < len(parent.Content):
		next := parent.Content[from]
		next.HeadComment = join(join(comments...), next.HeadComment)
	case from > 0:
		last := parent.Content[from-width]
		last.FootComment = join(last.FootComment, join(comments...))
	}
}

// locate returns where a node has a member's value. A mapping that lacks it gets it, empty.
func locate(node *yaml.Node, step string) (int, error) {
	if node.Kind == yaml.SequenceNode {
		at, err := strconv.Atoi(step)
		if err != nil || at > len(node.Content) {
			return 0, fmt.Errorf("there is no item %s", step)
		}
		return at, nil
	}
	if node.Kind != yaml.MappingNode { // it is null
		node.Kind, node.Tag, node.Value = yaml.MappingNode, "!!map", ""
	}
	if at := indexOf(node, step); at >= 0 {
		return at + 1, nil
	}
	if len(node.Content) == 0 {
		node.Style = 0 // {} need not stay on its line
	}
	node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: step}, &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"})
	return len(node.Content) - 1, nil
}

func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// own makes a node share nothing at its own level: it is no alias, no alias is of it, and it merges nothing in.
func (d *Document) own(node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		*node = *clone(node.Alias)
	}
	d.release(node)
	if node.Kind != yaml.MappingNode {
		return
	}
	at := indexOf(node, "<<")
	if at < 0 {
		return
	}
	visit(node.Content[at+1], d.release)
	merged := clone(node.Content[at+1])
	node.Content = slices.Delete(node.Content, at, at+2)
	sources := []*yaml.Node{merged}
	if merged.Kind == yaml.SequenceNode {
		sources = merged.Content
	}
	for _, source := range sources {
		d.own(source)
		for pair := range slices.Chunk(source.Content, 2) {
			if indexOf(node, pair[0].Value) < 0 {
				node.Content, at = slices.Insert(node.Content, at, pair...), at+2
			}
		}
	}
}

// release gives each alias of a node a copy.
func (d *Document) release(anchored *yaml.Node) {
	if anchored.Anchor == "" {
		return
	}
	visit(d.root, func(node *yaml.Node) {
		if node.Alias == anchored {
			*node = *clone(anchored)
		}
	})
	anchored.Anchor = ""
}

// clone leaves out anchors, and follows aliases.
func clone(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return clone(node.Alias)
	}
	copied := *node
	copied.Anchor, copied.Content = "", nil
	for _, child := range node.Content {
		copied.Content = append(copied.Content, clone(child))
	}
	return &copied
}

func visit(node *yaml.Node, do func(*yaml.Node)) {
	do(node)
	for _, child := range node.Content {
		visit(child, do)
	}
}
