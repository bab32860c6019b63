// Package journeys tests the real binary and the action from end to end, against the GitHub
// stand-in and a real API server. It has only tests.
//
//	go test ./internal/bot/journeys -run TestJourneys -update    # accept changed comments
//	go test ./internal/bot/journeys -run TestFaults -each-call   # each fault at each call in turn
package journeys
