package object

import (
	"slices"
	"strings"
)

// Mirrors reports whether o may belong in Git. It does not when it has a
// controller, opts out, is named in Ignore.Objects, or holds nothing but what
// was generated or what ignored managers wrote.
func (r *Rules) Mirrors(o *Object) bool { return r.admits(o) && !r.madeByIgnored(o) }

// Generated reports whether Kubernetes or a package manager makes o by itself.
// Such an object is mirrored into a document that it has, and is given none.
func (o *Object) Generated() bool { return isGenerated(o.ID, o.text) }

// RunsOnce reports whether o is a Pod or a Job. To apply its document to another cluster is to run it again.
func (o *Object) RunsOnce() bool {
	return o.ID.Group == "" && o.ID.Kind == "Pod" || o.ID.Group == "batch" && o.ID.Kind == "Job"
}

// mayBeCustomized reports whether a generated object may hold something of a person's. Those
// whose data is a token or a release's record never count, since that data must stay out of Git.
func (o *Object) mayBeCustomized() bool {
	if o.ID.IsSecret() || o.Labels["owner"] == "helm" {
		return false
	}
	return o.ID.groupKind() == "ServiceAccount" || o.writtenBy(o.tools().actsForPeople)
}

func (r *Rules) admits(o *Object) bool {
	return !o.isDerived() && !r.leavesOut(o.Type, o.ID, o.Annotation(optOutAnnotation))
}

// Covers is Mirrors for a document in Git. A document that is not covered is
// somebody else's or that of a generated object, and
// its object's absence from a snapshot means nothing.
func (r *Rules) Covers(t *Type, id ID, doc Fields) bool {
	owners, _ := dig(doc, "metadata", "ownerReferences").([]any)
	if slices.ContainsFunc(owners, func(owner any) bool { return dig(owner, "controller") == true }) {
		return false
	}
	get := func(keys ...string) string {
		if dig(doc, keys...) == true { // an annotation that lacks its quotes
			return "true"
		}
		return text(doc, keys...)
	}
	return !isGenerated(id, get) && !r.leavesOut(t, id, get("metadata", "annotations", optOutAnnotation))
}

func (r *Rules) leavesOut(t *Type, id ID, optOut string) bool {
	return strings.EqualFold(optOut, "true") || r.Names(t, id)
}

// Names reports whether an entry of Ignore.Objects matches an object.
func (r *Rules) Names(t *Type, id ID) bool {
	return slices.ContainsFunc(r.objects, func(rule objectRule) bool {
		return rule.name.matches(id.Name) && rule.namespace.matches(id.Namespace) && rule.kind.matches(typeNames(t, id))
	})
}

// madeByIgnored reports whether ignored managers wrote o, and others have added
// at most their bookkeeping, such as a finalizer.
func (r *Rules) madeByIgnored(o *Object) bool {
	// Creating a bare ServiceAccount leaves no entry, so those of controllers stand alone.
	if o.ID.groupKind() == "ServiceAccount" && !o.writtenBy(r.namesManager) {
		// Nor does a later update of it, so only its content shows that the default one was edited.
		return o.Generated() && !o.writtenBy(o.tools().actsForPeople) && !r.read(o).top.holds((*field).written)
	}
	written, alone := false, true
	for entry := range o.managedFields.elements() {
		subresource := entry.get("subresource").text()
		ignored := r.ignoresWriter(o, entry.get("manager").text(), subresource)
		written, alone = written || ignored && subresource == "", alone && ignored
	}
	if !written || alone {
		return written
	}
	writers := r.writers(o)
	made := slices.ContainsFunc(writers, func(w *writer) bool { return w.ignored && w.subresource == "" && w.ownsContent() })
	wanted := slices.ContainsFunc(writers, func(w *writer) bool { return !w.ignored && (w.ownsContent() || !w.mayBeController()) })
	return made && !wanted && !r.readAs(o, writers).top.fields["metadata"].is(chosen)
}

// isGenerated reports whether Kubernetes or a package manager makes an object
// by itself. get returns the text of one of the object's fields.
func isGenerated(id ID, get func(keys ...string) string) bool {
	label := func(name string) string { return get("metadata", "labels", name) }
	annotation := func(name string) string { return get("metadata", "annotations", name) }
	switch id.groupKind() {
	case "ConfigMap":
		switch id.Name {
		case "kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl", "cluster-autoscaler-status":
			return true
		}
		return strings.HasPrefix(id.Name, "sh.helm.release.") && label("owner") == "helm"
	case "ServiceAccount":
		return id.Name == "default"
	case "Secret":
		kind := get("type")
		return kind == "kubernetes.io/service-account-token" || kind == "bootstrap.kubernetes.io/token" ||
			strings.HasPrefix(kind, "helm.sh/release")
	case "Service":
		return id.Namespace == "default" && id.Name == "kubernetes"
	case "Endpoints":
		return label("endpoints.kubernetes.io/managed-by") != "" ||
			annotation("endpoints.kubernetes.io/last-change-trigger-time") != "" ||
			id.Namespace == "default" && id.Name == "kubernetes"
	case "EndpointSlice.discovery.k8s.io":
		return strings.HasSuffix(label("endpointslice.kubernetes.io/managed-by"), "-controller.k8s.io") ||
			id.Namespace == "default" && id.Name == "kubernetes"
	case "PersistentVolume":
		return annotation("pv.kubernetes.io/provisioned-by") != "" && strings.HasPrefix(id.Name, "pvc-")
	case "VolumeSnapshotContent.snapshot.storage.k8s.io":
		return strings.HasPrefix(id.Name, "snapcontent-") && get("spec", "source", "volumeHandle") != ""
	case "PriorityClass.scheduling.k8s.io":
		return strings.HasPrefix(id.Name, "system-")
	}
	return label("kubernetes.io/bootstrapping") == "rbac-defaults" || label("kube-aggregator.kubernetes.io/automanaged") != ""
}
