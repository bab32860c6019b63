// Package secret holds the job's secrets, and keeps whatever they can affect from being printed.
package secret

import (
	"fmt"
	"io"
)

// Label is printed in place of a sealed value.
const Label = "(sensitive)"

// Sealed holds a value that must not be published: a secret, a real manifest, or a live object. It
// prints and marshals as Label. The zero value holds T's zero value.
type Sealed[T any] struct {
	// A function hides the value from fmt, even inside another struct's unexported field.
	value func() T
}

// Seal returns value, sealed.
func Seal[T any](value T) Sealed[T] { return Sealed[T]{func() T { return value }} }

// Reveal returns the value. The linter allows this call in a few packages only.
func (s Sealed[T]) Reveal() (value T) {
	if s.value != nil {
		value = s.value()
	}
	return value
}

// Format prints Label, whatever the verb.
func (Sealed[T]) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Label) }

// MarshalText gives Label to the JSON and YAML encoders.
func (Sealed[T]) MarshalText() ([]byte, error) { return []byte(Label), nil }
