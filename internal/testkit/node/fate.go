package node

import (
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Fate is what becomes of a container. It is a word in the container's image, as in "app:crash", or
// in the pod's FateAnnotation. Two more words give times: "runs-300ms" puts off becoming ready, completing
// or crashing, and "stops-2s" is how long the pod goes on running once it has been deleted.
type Fate string

const (
	// Healthy becomes ready, or completes if its pod does not restart. It is the default.
	Healthy Fate = "healthy"
	// Held runs without becoming ready or completing, until Node.SetFate gives it another fate.
	Held Fate = "held"
	// Crash exits with code 1, and then backs off if its pod restarts.
	Crash Fate = "crash"
	// Missing has an image that never pulls.
	Missing Fate = "missing"
	// Unhealthy runs and fails its readiness probe, of which there is an event.
	Unhealthy Fate = "unhealthy"
	// Unschedulable keeps its pod off the node.
	Unschedulable Fate = "unschedulable"
)

// FateAnnotation holds words for all of a pod's containers. They win over those in the images.
const FateAnnotation = "testkit.helmbot.dev/fate"

// Output is what a failing container or probe prints. It stands for text that may hold a secret.
const Output = "printed-by-the-container"

var (
	fateWord = regexp.MustCompile(`\b(healthy|held|crash|missing|unhealthy|unschedulable)\b`)
	runsFor  = regexp.MustCompile(`\bruns-(\d+m?s)\b`)
	stopsIn  = regexp.MustCompile(`\bstops-(\d+m?s)\b`)
)

func fateOf(pod *corev1.Pod, container corev1.Container) Fate {
	if word := fateWord.FindString(pod.Annotations[FateAnnotation] + " " + container.Image); word != "" {
		return Fate(word)
	}
	return Healthy
}

// timeOf returns the time that the first such word of a pod gives, or zero.
func timeOf(pod *corev1.Pod, word *regexp.Regexp) time.Duration {
	words := pod.Annotations[FateAnnotation]
	for _, container := range pod.Spec.Containers {
		words += " " + container.Image
	}
	match := word.FindStringSubmatch(words)
	if match == nil {
		return 0
	}
	duration, _ := time.ParseDuration(match[1]) // the pattern admits only durations
	return duration
}
