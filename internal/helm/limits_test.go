package helm

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
)

// limitRenders sets the limits for one test, which must not be parallel.
func limitRenders(t *testing.T, duration time.Duration, memory uint64) {
	usual := renders
	renders = &limiter{time: duration, memory: memory, running: semaphore.NewWeighted(allShares)}
	t.Cleanup(func() { renders = usual })
	runtime.GC()
}

func TestHeavyRenderFailsAlone(t *testing.T) {
	limitRenders(t, time.Minute, 32<<20)
	// The neighbour changes its values, which a second attempt must not see.
	neighbour := notesOf(t, `{{ $_ := set .Values "now" (print .Values.now "!") }}{{ range until 2000 }}{{ range until 200 }}{{ end }}{{ end }}{{ .Values.now }} {{ randAlpha 5 }}`)
	heavy := notesOf(t, `{{ $all := list }}{{ range until 1000 }}{{ $all = append $all (repeat 1000000 "x") }}{{ range until 1000 }}{{ end }}{{ end }}`)
	alone := mustRender(t, neighbour, FixedStandIns).Notes
	var both sync.WaitGroup
	both.Go(func() {
		_, err := heavy.Render(t.Context(), Input{})
		assert.ErrorContains(t, err, "past the limit of 32 MiB of memory")
	})
	assert.Equal(t, alone, mustRender(t, neighbour, FixedStandIns).Notes)
	both.Wait()
}

func TestRenderStoppedForAnothersMemoryRunsAgain(t *testing.T) {
	limitRenders(t, time.Minute, 8<<20)
	attempts := make(chan bool, 2)
	files, err := renders.run(t.Context(), func(ctx context.Context, _ func(error)) (map[string]string, error) {
		attempts <- true
		if len(attempts) == 1 {
			others := make([]byte, 16<<20)
			runtime.GC()
			<-ctx.Done()
			runtime.KeepAlive(others)
		}
		return map[string]string{"a": "b"}, nil
	})
	require.NoError(t, err)
	assert.Len(t, attempts, 2)
	assert.Len(t, files, 1)
}

func TestPanicIsTheRendersError(t *testing.T) {
	_, err := renders.run(t.Context(), func(context.Context, func(error)) (map[string]string, error) { panic("why") })
	require.ErrorContains(t, err, "rendering panicked: why")
}

func TestEndlessRendersAreStopped(t *testing.T) {
	for _, source := range []string{
		`{{ tpl .Values.loop . }}`,
		`{{ define "a" }}{{ if lt . 90000 }}{{ template "a" (add1 .) }}{{ else }}{{ include "a" 0 }}{{ end }}{{ end }}{{ include "a" 0 }}`,
	} {
		_, err := notesOf(t, source).Render(t.Context(), Input{})
		require.ErrorContains(t, err, "templates call each other without end")
	}
	deep := notesOf(t, `{{ define "a" }}{{ with . }}{{ if gt . 0 }}{{ include "a" (sub . 1) | trim }}{{ end }}{{ end }}{{ end }}{{ include "a" 999 }}end`)
	assert.Equal(t, "end", mustRender(t, deep, FixedStandIns).Notes, "as deep as Helm lets include go")

	limitRenders(t, 50*time.Millisecond, 512<<20)
	for _, source := range []string{
		`{{ range 1000000 }}{{ range 1000000 }}{{ end }}{{ end }}`,
		`{{ define "a" }}{{ if lt . 60 }}{{ include "a" (add1 .) }}{{ include "a" (add1 .) }}{{ end }}{{ end }}{{ include "a" 0 }}`,
	} {
		for _, source := range everyWay(source) {
			_, err := notesOf(t, source).Render(t.Context(), Input{})
			require.ErrorContains(t, err, "past the limit of 50ms")
		}
	}
	for _, source := range everyWay(`{{ until 100000000 }}`) {
		_, err := notesOf(t, source).Render(t.Context(), Input{})
		require.ErrorContains(t, err, "longer than the limit")
	}
}
