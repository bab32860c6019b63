package parallel

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachKeepsTheOrderAndHandsAPanicToItsCaller(t *testing.T) {
	numbers := make([]int, 3*eachLimit)
	for i := range numbers {
		numbers[i] = i
	}
	assert.Equal(t, numbers, Each(numbers, func(n int) int { return n }))
	assert.PanicsWithValue(t, "seven", func() {
		Each(numbers, func(n int) int {
			if n == 7 {
				panic("seven")
			}
			return n
		})
	})
}

func TestInOrderGivesEachKeyTheResultsBeforeIt(t *testing.T) {
	keys, after := []string{"c", "a", "b"}, map[string][]string{"c": {"a", "b", "elsewhere"}, "b": {"a"}}
	results := InOrder(keys, 1, func(key string) []string { return after[key] }, func(i int, upstream []string) string {
		return keys[i] + "(" + strings.Join(upstream, " ") + ")"
	})
	assert.Equal(t, []string{"c(a() b(a()))", "a()", "b(a())"}, results)
}
