package leader

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// ShardSuffix ends the name of what a shard's replicas share. It is the same
// for all of them and for no other shard, and empty without shards.
func ShardSuffix(shard labels.Selector) string {
	if shard.Empty() {
		return ""
	}
	sum := sha256.Sum256([]byte(shard.String())) // sorted, so spelling does not matter
	return "-" + hex.EncodeToString(sum[:5])
}

func leaseName(shard labels.Selector) string { return "backflow-leader" + ShardSuffix(shard) }

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=backflow,resources=leases,verbs=get;create;update

// Elect sets a manager's options to elect a shard's leader on a Lease in the namespace.
// It returns the mandate: a context that ends, for good, once a lead that was
// won is in doubt.
func Elect(config *rest.Config, namespace string, shard labels.Selector, options *manager.Options) (context.Context, error) {
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2 // so that one hung request does not cost the lead
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	host, _ := os.Hostname() // the UUID alone is unique
	l := newLock(&resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: leaseName(shard)},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	})
	options.LeaderElection, options.LeaderElectionID, options.LeaderElectionResourceLockInterface = true, leaseName(shard), l
	options.LeaderElectionReleaseOnCancel = true
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = new(leaseDuration), new(renewDeadline), new(retryPeriod)
	return mandate{Context: l.mandate, lock: l}, nil
}
