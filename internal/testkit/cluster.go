// Package testkit runs a local control plane and a GitHub stand-in, for tests, the demo and the benchmark.
package testkit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: [audited]}
  - {level: None}
`

// Cluster is a real kube-apiserver and etcd on loopback. It has no nodes and no controllers.
type Cluster struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// AuditLog is the path of the log of requests by members of the group "audited".
	AuditLog string
	Config   *rest.Config
	Client   kubernetes.Interface
	Dynamic  dynamic.Interface

	env *envtest.Environment
	dir string
}

// StartCluster starts the programs found in KUBEBUILDER_ASSETS. The caller must call Stop.
func StartCluster() (*Cluster, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is not set: run this through make, or after `eval $(make env)`")
	}
	dir, err := os.MkdirTemp("", "helmbot-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, AuditLog: filepath.Join(dir, "audit.log")}
	if err := c.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the control plane: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start() (err error) {
	policy := filepath.Join(c.dir, "audit.yaml")
	c.env = &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	c.env.ControlPlane.GetAPIServer().Configure().
		Set("audit-policy-file", policy).
		Set("audit-log-path", c.AuditLog).
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.0.0.0/16").
		// With no controller to remove its finalizer, a deleted volume claim would stay for ever.
		Append("disable-admission-plugins", "StorageObjectInUseProtection")
	if c.Config, err = c.env.Start(); err != nil {
		return err
	}
	c.Config.WarningHandler = rest.NoWarnings{}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Kubeconfig, err = c.AddUser("admin", "system:masters")
	return err
}

// AddUser returns the path of a kubeconfig for a new user.
func (c *Cluster) AddUser(name string, groups ...string) (string, error) {
	user, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, nil)
	if err != nil {
		return "", err
	}
	data, err := user.KubeConfig()
	if err != nil {
		return "", err
	}
	path := filepath.Join(c.dir, name+".kubeconfig")
	return path, os.WriteFile(path, data, 0o600)
}

// Stop ends the programs and removes their files.
func (c *Cluster) Stop() error {
	return errors.Join(c.env.Stop(), os.RemoveAll(c.dir))
}
