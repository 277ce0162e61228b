package main_test

import "testing"

func TestSaveNamesItsMistakes(t *testing.T) {
	u := newUser(t)
	for args, complaint := range map[string]string{
		"shop":                  "say why",
		"-m two more words":     "put the message in quotes",
		"-m why gitbranch/main": "not one GitTarget",
		"-m why --timeout 0":    "give a time",
		"-m why":                "install Backflow",
		"-m why GitTarget/shop": "install Backflow",
	} {
		u.run(1, "save "+args).complains(complaint).prints("")
	}
}
