package mirror

import . "backflow.dev/backflow/internal/model"

func (m *Machine) take(in Input) {
	switch in := in.(type) {
	case Abandon:
		m.onAbandon(in)
	case Answered:
		m.onAnswered(in)
	case Configure:
		m.onConfigure(in)
	case Confirmed:
		m.onConfirmed(in)
	case Edited:
		m.onEdited(in)
	case Expect:
		m.onExpect(in)
	case Fetched:
		m.onFetched(in)
	case Inspected:
		m.onInspected(in)
	case Listed:
		m.onListed(in)
	case Observed:
		m.onObserved(in)
	case Overflowed:
		m.onOverflowed(in)
	case Progressed:
		m.onProgressed(in)
	case Published:
		m.onPublished(in)
	case Refresh:
		m.onRefresh(in)
	case Relisting:
		m.onRelisting(in)
	case RemoveTarget:
		m.onRemoveTarget(in)
	case Repoint:
		m.onRepoint(in)
	case Resnapshot:
		m.onResnapshot(in)
	case Save:
		m.onSave(in)
	case SetTarget:
		m.onSetTarget(in)
	case Shutdown:
		m.onShutdown(in)
	case StreamHealth:
		m.onStreamHealth(in)
	case Tick:
		m.onTick(in)
	}
}
