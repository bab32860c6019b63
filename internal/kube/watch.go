package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// rewatchAfter keeps a server that ends every watch at once from being flooded.
	rewatchAfter = time.Second
	// longestWatch renews a watch now and then, in case its connection has died without a word.
	longestWatch = 2 * time.Minute
)

// Follow gives seen every state that an object takes after the one in from, until seen returns true.
// A deleted object is given once more as it last was, and then as one that does not exist; so is one
// that another of its name has replaced. Follow rides out outages, and ends with ctx.
//
// It watches from the version of from, so it misses nothing that happened before the call, not even
// the end of a Job that was deleted at once.
func (c *Cluster) Follow(ctx context.Context, from Live, seen func(Live) (done bool)) error {
	version := from.Version()
	for {
		began := time.Now()
		done, err := c.watch(ctx, from, &version, seen)
		if !done && err != nil && !Transient(err) { // the version is too old, or the credentials cannot watch
			done, err = c.relist(ctx, from, &version, seen)
		}
		if done || (err != nil && ctx.Err() == nil && !Transient(err)) {
			return err
		}
		if err := Sleep(ctx, rewatchAfter-time.Since(began)); err != nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (l Live) selector() string {
	return fields.OneTermEqualSelector("metadata.name", l.meta("name")).String()
}

func (c *Cluster) watch(ctx context.Context, from Live, version *string, seen func(Live) bool) (done bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestWatch)
	defer cancel()
	stream, err := c.request(http.MethodGet, from.Resource, from.meta("namespace"), "").Param("watch", "true").
		Param("fieldSelector", from.selector()).Param("resourceVersion", *version).Param("allowWatchBookmarks", "true").Stream(ctx)
	if err != nil {
		return false, err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType
			Object json.RawMessage
		}
		var content map[string]any
		if decoder.Decode(&event) != nil || utiljson.Unmarshal(event.Object, &content) != nil {
			return false, nil // the stream has ended; the next goes on from the last version
		}
		if event.Type == watch.Error {
			return false, apierrors.NewResourceExpired("the watch has ended")
		}
		now := liveOf(from.Resource, content)
		*version = now.Version()
		switch {
		case event.Type == watch.Bookmark:
		case now.UID() != from.UID():
			return seen(Live{}), nil
		case seen(now), event.Type == watch.Deleted && seen(Live{}):
			return true, nil
		}
	}
}

// relist reads the object's present state, with a version from which a watch can go on.
func (c *Cluster) relist(ctx context.Context, from Live, version *string, seen func(Live) bool) (done bool, err error) {
	list, err := send(ctx, from.Resource, c.request(http.MethodGet, from.Resource, from.meta("namespace"), "").Param("fieldSelector", from.selector()))
	if apierrors.IsNotFound(err) { // its kind is gone
		return seen(Live{}), nil
	} else if err != nil {
		return false, err
	}
	*version = list.Version()
	if items := list.Items(); len(items) > 0 && items[0].UID() == from.UID() {
		return seen(items[0]), nil
	}
	return seen(Live{}), nil
}
