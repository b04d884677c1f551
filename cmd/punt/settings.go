package main

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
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
  punt settings add blocked_hosts spam.example scam.example
  punt settings set oidc_client_secret=- < client.secret
  punt settings set files=robots.txt=@robots.txt
  punt settings set default_ttl=    # back to the default`
	get := c.clientCommand("get [NAME]", "Show one setting, or all", c.getSettings)
	get.Aliases = []string{"list"}
	cmd.AddCommand(get, c.clientCommand("set NAME=VALUE...", "Change settings on every node; an empty value restores the default", c.setSettings),
		c.entriesCommand("add", "Add entries to a setting that is a list, and keep the others"),
		c.entriesCommand("remove", "Remove entries from a setting that is a list, and keep the others"))
	return cmd
}

// entriesCommand changes a list through the patch's field for a verb, such as add_blocked_hosts.
func (c *cli) entriesCommand(verb, short string) *cobra.Command {
	return c.clientCommand(verb+" NAME [ENTRY...]", short, func(ctx context.Context, cluster *client.Client, args []string) error {
		name, text, _ := strings.Cut(args[0], "=")
		setting, err := findSetting(settable(), name)
		if err != nil {
			return err
		}
		if _, isList := setting.value.([]any); !isList {
			return usagef("%s is not a list; change it with 'punt settings set'", setting.name)
		}
		entries := splitList(text + "," + strings.Join(args[1:], ","))
		if len(entries) == 0 {
			return usagef("give the entries to %s after %s", verb, setting.name)
		}
		patch, err := settingsPatch(map[string]any{verb + "_" + setting.name: entries})
		if err != nil {
			return err
		}
		return c.editSettings(ctx, cluster, patch)
	})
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
	// The secret may come from standard input, because an argument would show in the shell's history and in the list of
	// processes.
	if patch.OIDCClientSecret.Value == "-" {
		secret, err := io.ReadAll(c.stdin)
		if err != nil {
			return err
		}
		patch.OIDCClientSecret.Value = string(secret)
	}
	return c.editSettings(ctx, cluster, patch)
}

func (c *cli) editSettings(ctx context.Context, cluster *client.Client, patch api.SettingsPatch) error {
	warnings := c.readSite(ctx, cluster).EditSettings(patch)
	settings, err := cluster.EditSettings(ctx, patch)
	return c.showAndWarn(warnings, settings, err)
}

// settable returns a blank value of the right type for each setting that can be set, which includes the secret.
func settable() any {
	var blank struct {
		api.Settings
		Secret string `json:"oidc_client_secret"`
	}
	for _, field := range reflect.ValueOf(&blank.Settings).Elem().Fields() {
		if field.Kind() == reflect.Slice {
			field.Set(reflect.MakeSlice(field.Type(), 0, 0))
		}
	}
	return blank
}

func findSetting(settings any, name string) (jsonField, error) {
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
	values, files := map[string]any{}, api.FilesPatch{}
	for _, arg := range args {
		name, text, paired := strings.Cut(arg, "=")
		if !paired {
			return patch, usagef("%q has no value; write %[1]s=VALUE", arg)
		}
		setting, err := findSetting(settable(), name)
		if err != nil {
			return patch, err
		}
		switch {
		case text == "":
			values[setting.name] = nil
		case setting.name == "files":
			values[setting.name], err = &files, addFiles(&files, text)
		default:
			values[setting.name], err = parseSetting(setting.value, text)
		}
		if err != nil {
			return patch, usagef("%s: %w", arg, err)
		}
	}
	return settingsPatch(values)
}

// settingsPatch takes values by their names in the API.
func settingsPatch(values map[string]any) (patch api.SettingsPatch, err error) {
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
