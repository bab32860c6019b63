package kube

import (
	"context"
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
)

// MetadataPatch maps "labels" and "annotations" to keys and their new values. A nil value removes the key.
type MetadataPatch map[string]map[string]any

// Set notes one key's new value.
func (p MetadataPatch) Set(section, key string, value any) {
	if p[section] == nil {
		p[section] = map[string]any{}
	}
	p[section][key] = value
}

// HasMetadata reports whether the object has a key under its labels or annotations, and whether that has the given value.
func (l Live) HasMetadata(section, key, value string) (present, equal bool) {
	live, present := Map(l.Reveal(), "metadata", section)[key]
	return present, live == value
}

// PatchNamespace changes some of a namespace's labels and annotations, and leaves the others.
func (c *Cluster) PatchNamespace(ctx context.Context, name string, patch MetadataPatch) error {
	body, err := json.Marshal(map[string]MetadataPatch{"metadata": patch})
	if err != nil {
		return err
	}
	return Retry(ctx, func(ctx context.Context) error {
		_, err := send(ctx, Namespaces, c.request(http.MethodPatch, Namespaces, "", name).
			SetHeader("Content-Type", string(types.MergePatchType)).Param("fieldManager", FieldManager).Body(body))
		return err
	})
}
