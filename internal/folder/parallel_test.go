package folder

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPanicOnAnyCoreReachesTheCaller(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "broken") {
			t.Errorf("recovered %s", cause)
		}
	}()
	inParallel(100, func(int) { panic("broken") })
}
