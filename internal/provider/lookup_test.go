package provider

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAQuestionThatNobodyAsksIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Connection{ctx: t.Context(), lookups: map[question]*lookup{}}
		ask := func(name string) {
			c.ask(t.Context(), question{name: name}, func(context.Context, verdicts) Types { return Types{} })
		}
		ask("typo")
		for range 3 {
			ask("configmaps")
			time.Sleep(lookupLifetime / 2)
		}
		ask("services")
		if len(c.lookups) != 2 || c.lookups[question{name: "typo"}] != nil {
			t.Errorf("the lookups are %v", c.lookups)
		}
	})
}
