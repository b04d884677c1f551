package main

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

func (c *cli) settingsCommand() *cobra.Command {
	cmd := c.clientCommand("settings", "Show and change the cluster's settings", c.getSettings)
	cmd.Example = `  punt settings
  punt settings set base_url=https://go.example.com code_length=8
  punt settings set blocked_hosts=spam.example,scam.example
  punt settings set default_ttl=    # back to the default`
	get := c.clientCommand("get [NAME]", "Show one setting, or all", c.getSettings)
	get.Aliases = []string{"list"}
	cmd.AddCommand(get, c.clientCommand("set NAME=VALUE...", "Change settings on every node; an empty value restores the default", c.setSettings))
	return cmd
}

func (c *cli) getSettings(ctx context.Context, cluster *client.Client, args []string) error {
	settings, err := cluster.Settings(ctx)
	if err != nil || len(args) == 0 {
		return c.showFields(settings, err)
	}
	setting, err := findSetting(settings, args[0])
	if err != nil {
		return err
	}
	return c.show(setting.value, func(t *table) { t.line("%s", plainValue(setting.value)) })
}

func (c *cli) setSettings(ctx context.Context, cluster *client.Client, args []string) error {
	patch, err := parseSettings(args)
	if err != nil {
		return err
	}
	return c.showFields(cluster.EditSettings(ctx, patch))
}

func findSetting(settings *api.Settings, name string) (jsonField, error) {
	fields, err := fieldsOf(settings)
	if err != nil {
		return jsonField{}, err
	}
	var names []string
	for _, f := range fields {
		if f.name == strings.ReplaceAll(name, "-", "_") {
			return f, nil
		}
		names = append(names, f.name)
	}
	return jsonField{}, usagef("there is no setting %q; there are %s", name, strings.Join(names, ", "))
}

// parseSettings reads NAME=VALUE pairs, or one NAME VALUE. A value has the type that its setting has in api.Settings.
func parseSettings(args []string) (patch api.SettingsPatch, err error) {
	if len(args) == 2 && !strings.Contains(args[0], "=") {
		args = []string{args[0] + "=" + args[1]}
	}
	values := map[string]any{}
	for _, arg := range args {
		name, text, paired := strings.Cut(arg, "=")
		if !paired {
			return patch, usagef("%q has no value; write %[1]s=VALUE", arg)
		}
		setting, err := findSetting(&api.Settings{BlockedHosts: []string{}}, name)
		if err != nil {
			return patch, err
		}
		if text == "" {
			values[setting.name] = nil
		} else if values[setting.name], err = parseSetting(setting.value, text); err != nil {
			return patch, usagef("%s: %w", arg, err)
		}
	}
	text, err := json.Marshal(values)
	if err == nil {
		err = json.Unmarshal(text, &patch)
	}
	return patch, err
}

func parseSetting(like any, text string) (any, error) {
	switch like.(type) {
	case json.Number:
		return parseWhole[int](text)
	case []any:
		return splitList(text), nil
	case bool:
		on, err := strconv.ParseBool(text)
		if err != nil {
			return nil, usagef("it is neither true nor false")
		}
		return on, nil
	}
	return text, nil
}
