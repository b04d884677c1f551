package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skip2/go-qrcode"
	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/client"
)

func (c *cli) linkQRCommand() *cobra.Command {
	var format, output string
	cmd := c.oneLinkCommand("qr LINK", "Draw a link's QR code", func(ctx context.Context, cluster *client.Client, ref client.Ref) error {
		extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(output), "."))
		if format == "text" || format == "" && output == "" && isTerminal(c.stdout) {
			return c.writeQR(output, func() ([]byte, error) { return textQR(ctx, cluster, ref) })
		}
		if format = cmp.Or(format, extension, "png"); format != "png" && format != "svg" {
			return usagef("a QR code cannot be %s; give --format png, svg or text", format)
		}
		if format == "png" && output == "" && isTerminal(c.stdout) {
			return usagef("a PNG would garble the terminal; give --output FILE")
		}
		return c.writeQR(output, func() ([]byte, error) { return cluster.QR(ctx, ref, format) })
	})
	cmd.Example = `  punt link qr launch                  # in the terminal
  punt link qr launch -o launch.svg
  punt link qr launch > launch.png`
	cmd.Flags().StringVar(&format, "format", "", "the `FORMAT`: png, svg or text (default that of the file's name, text on a terminal, or png)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE`")
	return withoutGlobals(cmd, "json")
}

func (c *cli) writeQR(path string, draw func() ([]byte, error)) error {
	picture, err := draw()
	switch {
	case err != nil:
	case path != "":
		err = os.WriteFile(path, picture, 0o666)
	default:
		_, err = c.stdout.Write(picture)
	}
	return err
}

// textQR sets its own colours, since a scanner needs dark on light whatever the terminal's theme.
func textQR(ctx context.Context, cluster *client.Client, ref client.Ref) ([]byte, error) {
	link, err := cluster.Link(ctx, ref)
	if err != nil {
		return nil, err
	}
	code, err := qrcode.New(link.ShortURL, qrcode.Medium)
	if err != nil {
		return nil, err
	}
	var picture []byte
	for line := range strings.Lines(code.ToSmallString(false)) {
		picture = fmt.Appendf(picture, "\x1b[97;40m%s\x1b[0m\n", strings.TrimSuffix(line, "\n"))
	}
	return fmt.Appendln(picture, safe(link.ShortURL)), nil
}
