package config

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Other tools decrypt a value, or fetch it from a store, before Helm sees it. Passed on as it is, the
// ciphertext or the reference would become the password.

const ciphertextPrefix = "ENC[AES256_GCM,"

var (
	mayBeUnresolved = Pattern(`ENC\[AES256_GCM,|ref\+\w+://`)
	valsReference   = Pattern(`(\b|secret)ref\+[a-z][a-z0-9]*://`)
)

// IsSOPS reports whether a YAML or JSON document, as values, is one that SOPS has encrypted.
func IsSOPS(document map[string]any) bool {
	metadata, _ := document["sops"].(map[string]any)
	return metadata["mac"] != nil
}

func (n *node) isSOPS() bool { return n.get("sops").get("mac") != nil }

func (f *faults) checkValuesFile(document *node) {
	if document.isSOPS() {
		f.add(document.file, document.get("sops").line,
			"this file is encrypted with SOPS, and its ciphertext would be deployed; list it under secretFiles instead of valuesFiles")
		return
	}
	f.rejectUnresolved(document)
}

// rejectUnresolved reports the ciphertext and the references among values. It passes over a whole SOPS
// document inside them, which is meant for an operator in the cluster.
func (f *faults) rejectUnresolved(values *node) {
	const asText = "if the chart needs this very text, give it under set with type: literal"
	values.walk(func(n *node) bool {
		switch {
		case strings.HasPrefix(n.text, ciphertextPrefix):
			f.reject(n, "this is SOPS ciphertext; keep it in a SOPS file under secretFiles or, %s", asText)
		case strings.Contains(n.text, "ref+") && valsReference().MatchString(n.text):
			f.reject(n, "helmbot does not resolve ref+ values; fetch the secret in the job and name it under writeOnly or, %s", asText)
		}
		return n == values || !n.isSOPS()
	})
}

// CheckManifest returns an Error for a plain manifest that is not valid YAML, is beyond the limits, or
// is encrypted with SOPS and is not meant for the operator that decrypts in the cluster.
func CheckManifest(file string, data []byte) error {
	limits := &expansion{file: file}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(file, err)
		}
		if err := limits.measure(&document, 0); err != nil {
			return err
		}
		if !bytes.Contains(data, []byte(ciphertextPrefix)) {
			continue
		}
		object := parser{file, &faults{}}.document(document.Content[0])
		if kind := object.get("kind"); object.isSOPS() && (kind == nil || kind.text != "SopsSecret") {
			return &Error{file, object.line, "this object is encrypted with SOPS, and its ciphertext would be deployed; " +
				"make it a chart's template, with the values in secretFiles"}
		}
	}
}
