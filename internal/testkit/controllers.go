package testkit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/OWNER/helmbot/internal/testkit/node"
)

// controllers are those that act on what a chart creates. The others serve real nodes and networks.
var controllers = []string{
	"clusterrole-aggregation", "cronjob", "daemonset", "deployment", "disruption", "garbage-collector", "horizontal-pod-autoscaler",
	"job", "namespace", "persistentvolume-binder", "persistentvolume-protection", "persistentvolumeclaim-protection", "replicaset",
	"replicationcontroller", "resourcequota", "serviceaccount", "serviceaccount-token", "statefulset", "ttl-after-finished",
}

// startControllers starts kube-controller-manager and the stand-in node, and waits until they are at work.
func (c *Cluster) startControllers() error {
	kubeconfig, err := c.AddUser("controllers", "system:masters")
	if err != nil {
		return err
	}
	program, err := c.tethered("kube-controller-manager")
	if err != nil {
		return err
	}
	output, err := os.Create(filepath.Join(c.dir, "controllers.log"))
	if err != nil {
		return err
	}
	defer output.Close()
	manager := exec.Command(program, "--kubeconfig", kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers", strings.Join(controllers, "-controller,")+"-controller",
		"--service-account-private-key-file", filepath.Join(c.env.ControlPlane.APIServer.CertDir, "sa-signer.key"),
		"--flex-volume-plugin-dir", filepath.Join(c.dir, "plugins"),
		"--kube-api-qps=500", "--kube-api-burst=1000", "--pvclaimbinder-sync-period=1s")
	manager.Stderr = output
	if err := manager.Start(); err != nil {
		return err
	}
	c.manager = manager
	if c.Node, err = node.Start(c.Client); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		_, err := c.Client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err == nil, nil
	})
	if err != nil {
		text, _ := os.ReadFile(output.Name())
		return fmt.Errorf("kube-controller-manager: %w\n%s", err, text)
	}
	return nil
}

func (c *Cluster) stopControllers() {
	if c.Node != nil {
		c.Node.Stop()
	}
	if c.manager != nil {
		_ = c.manager.Process.Kill() // it has nothing to save
		_ = c.manager.Wait()
	}
}

// tether runs a program that ends soon after its parent, which cannot stop it after a panic or a timeout.
// It trades memory for processor time.
const tether = `#!/bin/sh
(while kill -0 $$; do kill -0 $PPID || kill -9 $$; sleep 1; done) >/dev/null 2>&1 &
GOGC=300 exec "$KUBEBUILDER_ASSETS/${0##*/}" "$@"
`

// tethered returns the path of a script that runs one of the control plane's programs.
func (c *Cluster) tethered(name string) (string, error) {
	if _, err := os.Stat(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name)); err != nil {
		return "", fmt.Errorf("KUBEBUILDER_ASSETS lacks %s: %w", name, err)
	}
	// A process forked now would hold the file open for writing, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(c.dir, name)
	return path, os.WriteFile(path, []byte(tether), 0o700)
}
