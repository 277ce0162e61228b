package object

import (
	"slices"
	"strings"
)

// What controllers write into objects that are not theirs.

// isReplicaCount reports whether /scale may write a field. Only a CRD says which
// one that is, so without one the usual names count.
func (rd *reading) isReplicaCount(at place) bool {
	if at.scaled || rd.at.schema != nil && rd.at.schema.scaleKnown {
		return at.scaled
	}
	return at.key == "replicas" || !at.parent.isBuiltin() && (at.key == "instances" || at.key == "size")
}

// injected reports whether a field is one that tools add to other people's
// objects, and its owners are such tools.
func (rd *reading) injected(key string, e, parent evidence) bool {
	switch {
	case len(e.claims) == 0:
		return rd.isReplicaCount(e.place) && rd.autoscaled()
	case parent.path == "metadata.labels" && e.claims.all(func(c claim) bool { return c.tool != nil && c.tool.TrackingLabel == key }):
		return true
	case (parent.path == "metadata.labels" || parent.path == "metadata.annotations") &&
		e.claims.all(func(c claim) bool { return isAnnotator(c.manager) }):
		return true
	case key == "caBundle" && parent.schema.isBuiltin() && parent.schema.isStruct():
		// Whoever configures a client also says where its server is.
		authors := slices.Concat(parent.claims.key("url", true), parent.claims.key("service", true))
		return e.claims.all(func(c claim) bool {
			return !c.isKubectl() && !slices.ContainsFunc(authors, func(a claim) bool { return a.manager == c.manager })
		})
	}
	return false
}

// addedByController tells a finalizer that a controller added from one that was
// part of the manifest. A controller writes status, or nothing but the metadata
// of what someone else made.
func (rd *reading) addedByController(name string, owners claims) bool {
	if len(owners) == 0 {
		return isSystemFinalizer(name)
	}
	return owners.all(func(c claim) bool {
		writesStatus := slices.ContainsFunc(rd.writers, func(w *writer) bool {
			return w.manager == c.manager && w.fields.has("status") && !w.applies && !c.applies
		})
		madeIt := c.ownsContent() && !rd.wroteBack(c.writer) ||
			len(rd.writers) == 1 && (c.fields.has("metadata", "labels") || c.fields.has("metadata", "annotations"))
		return !c.isKubectl() && (writesStatus || !madeIt || strings.HasPrefix(name, "kubernetes.io/") && !c.applies)
	})
}

// wroteBack reports whether a writer looks like a controller that sent all of a
// custom object to add its finalizer, and so owns what its Go type put in.
func (rd *reading) wroteBack(w *writer) bool {
	custom := rd.at.schema != nil && !rd.at.schema.builtin
	return custom && w.mayBeController() && w.fields.has("metadata", "finalizers") && !w.ownsSection()
}

// padded reports whether a map that holds no choice is there only because a
// controller's Go type cannot leave it out, as with resources: {}.
func (rd *reading) padded(f *field, e evidence) bool {
	return f.fields != nil && !e.item && e.applied == nil &&
		e.claims.all(func(c claim) bool { return c.set != nil && rd.wroteBack(c.writer) })
}
