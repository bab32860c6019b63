package transition

import (
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/OWNER/helmbot/internal/kube"
)

// schema is what Kubernetes' Go types say of a field. The zero value is a field of a custom resource,
// of which they say nothing.
type schema struct {
	typ reflect.Type
	// pointer is set if the field tells its zero value from absence.
	pointer bool
	// merges is set for a list to which several writers can add items; mergeKey is the field that names an item.
	merges   bool
	mergeKey string
}

// anyObject has the one part of a custom resource whose type is known.
type anyObject struct {
	Metadata metav1.ObjectMeta `json:"metadata,omitempty"`
}

func schemaOf(r kube.Resource) schema {
	if typ, ok := scheme.Scheme.AllKnownTypes()[r.GroupVersionKind]; ok && !(kube.ID{Group: r.Group, Kind: r.Kind}).IsCRD() {
		return schema{typ: typ}
	}
	return schema{typ: reflect.TypeFor[anyObject]()}
}

func schemaFor(typ reflect.Type) schema {
	s := schema{typ: typ, pointer: typ.Kind() == reflect.Pointer}
	if s.pointer {
		s.typ = typ.Elem()
	}
	return s
}

func (s schema) is(kind reflect.Kind) bool { return s.typ != nil && s.typ.Kind() == kind }

func (s schema) name() string {
	if s.typ == nil {
		return ""
	}
	return s.typ.Name()
}

func (s schema) isQuantity() bool { return s.typ == reflect.TypeFor[resource.Quantity]() }

// field returns the schema of a map's or a struct's value.
func (s schema) field(key string) schema {
	switch {
	case s.is(reflect.Map):
		return schemaFor(s.typ.Elem())
	case s.is(reflect.Struct):
		return structOf(s.typ).fields[key]
	}
	return schema{}
}

func (s schema) item() schema {
	if s.is(reflect.Slice) {
		return schemaFor(s.typ.Elem())
	}
	return schema{}
}

// hasRequired reports whether the field is a struct that is not valid without some of its fields.
func (s schema) hasRequired() bool { return s.is(reflect.Struct) && structOf(s.typ).hasRequired }

type structSchema struct {
	fields      map[string]schema
	hasRequired bool
}

var structs sync.Map // reflect.Type → *structSchema

func structOf(typ reflect.Type) *structSchema {
	if known, ok := structs.Load(typ); ok {
		return known.(*structSchema)
	}
	s := &structSchema{fields: map[string]schema{}}
	for _, f := range reflect.VisibleFields(typ) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		// The fields of an embedded struct that has a name of its own are under that name.
		if name == "" || (len(f.Index) > 1 && !strings.HasPrefix(typ.Field(f.Index[0]).Tag.Get("json")+",", ",")) {
			continue
		}
		field := schemaFor(f.Type)
		field.merges, field.mergeKey = strings.Contains(f.Tag.Get("patchStrategy"), "merge"), f.Tag.Get("patchMergeKey")
		s.fields[name] = field
		s.hasRequired = s.hasRequired || !strings.Contains(options, "omit")
	}
	structs.Store(typ, s)
	return s
}
