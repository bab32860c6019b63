package testkit

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(module))), nil
})

// Testdata returns the path of a file or folder in the repository's top-level testdata.
func Testdata(name string) string {
	root, err := moduleRoot()
	if err != nil {
		panic(err)
	}
	return filepath.Join(root, "testdata", name)
}

// Restore creates the objects of a List in a JSON file, and their namespaces. The server gives each object
// a new resource version, so Restore puts that in place of the old one where a release record names it.
func (c *Cluster) Restore(t testing.TB, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var list unstructured.UnstructuredList
	require.NoError(t, list.UnmarshalJSON(data))
	isRecord := func(object unstructured.Unstructured) bool { return object.Object["type"] == "helm.sh/release.v1" }
	var versions []string
	for _, object := range slices.DeleteFunc(slices.Clone(list.Items), isRecord) {
		entry := func(version string) string {
			return fmt.Sprintf(`"%s/%s":%q`, object.GetNamespace(), object.GetName(), version)
		}
		versions = append(versions, entry(object.GetResourceVersion()), entry(c.create(t, object).GetResourceVersion()))
	}
	for _, object := range list.Items {
		if isRecord(object) {
			data := object.Object["data"].(map[string]any)
			data["release"] = replaceInRecord(t, data["release"].(string), strings.NewReplacer(versions...))
			c.create(t, object)
		}
	}
}

func (c *Cluster) create(t testing.TB, object unstructured.Unstructured) (created *unstructured.Unstructured) {
	t.Helper()
	if name := object.GetNamespace(); name != "" {
		_, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		require.True(t, err == nil || apierrors.IsAlreadyExists(err), err)
	}
	object.SetResourceVersion("")
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	// A kind whose CRD came just before it takes a moment to be served.
	require.EventuallyWithT(t, func(attempt *assert.CollectT) {
		var err error
		created, err = c.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(t.Context(), &object, metav1.CreateOptions{FieldManager: "helm"})
		assert.NoError(attempt, err)
	}, time.Minute, 20*time.Millisecond)
	return created
}

// replaceInRecord edits helmbot's file in the data of a release's Secret, and returns the data as it was if that changes nothing.
func replaceInRecord(t testing.TB, data string, replacer *strings.Replacer) string {
	t.Helper()
	encoding := base64.StdEncoding
	unzipped, err := gzip.NewReader(base64.NewDecoder(encoding, base64.NewDecoder(encoding, strings.NewReader(data))))
	require.NoError(t, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	var release struct {
		Chart struct{ Files []struct{ Data []byte } }
	}
	require.NoError(t, json.Unmarshal(text, &release))
	edited := string(text)
	for _, file := range release.Chart.Files {
		edited = strings.Replace(edited, encoding.EncodeToString(file.Data), encoding.EncodeToString([]byte(replacer.Replace(string(file.Data)))), 1)
	}
	if edited == string(text) {
		return data
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = io.WriteString(zipper, edited)
	require.NoError(t, err)
	require.NoError(t, zipper.Close())
	return encoding.EncodeToString([]byte(encoding.EncodeToString(zipped.Bytes())))
}
