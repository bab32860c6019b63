package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on one YAML file once its aliases are expanded.
const (
	maxNodes         = 1_000_000
	maxExpandedBytes = 32 << 20
	maxDepth         = 200
)

const (
	nullTag   = "!!null"
	mergeTag  = "!!merge"
	stringTag = "!!str"
)

// parseYAML returns the one document in data, or nil if there is none. The document is within the
// limits, so it is safe to walk with its aliases followed.
func parseYAML(file string, data []byte) (*yaml.Node, error) {
	documents, err := parseDocuments(file, data)
	switch {
	case err != nil || len(documents) == 0:
		return nil, err
	case len(documents) > 1:
		return nil, &Error{file, documents[1].Line, "a second YAML document starts here; put everything in one"}
	}
	return documents[0].Content[0], nil
}

// parseDocuments returns the document nodes in data that are not empty. Together they are within the limits.
func parseDocuments(file string, data []byte) (documents []*yaml.Node, err error) {
	size := &expansion{file: file}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			fault := syntaxError(file, err)
			if bytes.Contains(data, []byte(opening)) && strings.Contains(fault.Message, "did not find expected ','") {
				fault.Message += "; inside [ ] or { }, put quotes round a string that holds " + opening
			}
			return nil, fault
		case isNull(document.Content[0]):
			continue
		}
		documents = append(documents, &document)
		if err := size.measure(document.Content[0], 0); err != nil {
			return nil, err
		}
	}
}

// expansion counts what a document holds with its aliases expanded.
type expansion struct {
	file         string
	nodes, bytes int
}

func (e *expansion) measure(n *yaml.Node, depth int) error {
	e.nodes++
	e.bytes += len(follow(n).Value)
	switch {
	case depth > maxDepth:
		return &Error{e.file, n.Line, fmt.Sprintf("nested more than %d levels deep, or an alias contains itself", maxDepth)}
	case e.nodes > maxNodes || e.bytes > maxExpandedBytes:
		return &Error{e.file, n.Line, fmt.Sprintf("larger than the limit of %d values or %d MiB with aliases expanded",
			maxNodes, maxExpandedBytes>>20)}
	}
	for _, child := range follow(n).Content {
		if err := e.measure(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// CheckAliases returns an Error if the YAML in data is beyond the limits once its aliases are expanded.
func CheckAliases(file string, data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return syntaxError(file, err)
	}
	return (&expansion{file: file}).measure(&document, 0)
}

func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return follow(n).ShortTag() == nullTag }
