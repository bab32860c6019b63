// Package journeys tests the real binary and the action from end to end, against the GitHub
// stand-in and a real API server. It has only tests.
//
// To accept changed comments: go test ./internal/bot/journeys -run TestJourneys -update
package journeys
