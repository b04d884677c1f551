package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	goqr "github.com/piglig/go-qr"
	"github.com/spf13/cobra"

	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
	"github.com/punt/punt/rpc/colors"
)

func (c *cli) linkQRCommand() *cobra.Command {
	var format, output string
	var look api.QRQuery
	cmd := c.oneLinkCommand("qr LINK", "Draw a link's QR code", func(ctx context.Context, cluster *client.Client, ref client.Ref) error {
		extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(output), "."))
		if format == "text" || format == "" && output == "" && isTerminal(c.stdout) {
			if !empty(look) {
				return usagef("a QR code in text has no size, margin, colours or level; give --output FILE")
			}
			return c.writeQR(output, func() ([]byte, error) { return textQR(ctx, cluster, ref) })
		}
		if format = cmp.Or(format, extension, "png"); format != "png" && format != "svg" {
			return usagef("a QR code cannot be %s; give --format png, svg or text", format)
		}
		if format == "png" && output == "" && isTerminal(c.stdout) {
			return usagef("a PNG would garble the terminal; give --output FILE")
		}
		c.warn(colors.Warnings(look.Color, look.Background)...)
		look.Format = format
		return c.writeQR(output, func() ([]byte, error) { return cluster.DrawQR(ctx, ref, look) })
	})
	cmd.Example = `  punt link qr launch                  # in the terminal
  punt link qr launch -o launch.svg
  punt link qr launch --size 1024 --color 1d4ed8 > launch.png`
	cmd.Flags().StringVar(&format, "format", "", "the `FORMAT`: png, svg or text (default that of the file's name, text on a terminal, or png)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE`")
	cmd.Flags().IntVar(&look.Size, "size", 0, "the width in `PIXELS`, up to 2048")
	cmd.Flags().Func("margin", "the border's width in `MODULES`, which are the code's squares (default 4)", func(text string) error {
		margin, err := parseWhole[int](text)
		look.Margin = &margin
		return err
	})
	cmd.Flags().StringVar(&look.Color, "color", "", "the code's `COLOR`, such as 1d4ed8 (default black)")
	cmd.Flags().StringVar(&look.Background, "background", "", "the background's `COLOR` (default white)")
	cmd.Flags().StringVar(&look.Level, "level", "", "the `LEVEL` of error correction: L, M, Q or H (default at least M)")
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

func textQR(ctx context.Context, cluster *client.Client, ref client.Ref) ([]byte, error) {
	link, err := cluster.Link(ctx, ref)
	if err != nil {
		return nil, err
	}
	code, err := goqr.EncodeText(link.ShortURL, goqr.Medium)
	if err != nil {
		return nil, err
	}
	return fmt.Appendln(drawInBlocks(code), safe(link.ShortURL)), nil
}

// drawInBlocks draws two rows of a QR code on each line of text. It sets its own colours, white blocks on black, since a
// scanner needs dark modules on a light ground whatever the terminal's theme.
func drawInBlocks(code *goqr.QrCode) []byte {
	// The standard asks for a light border four modules wide. The library reports modules outside the code as light.
	const border = 4
	blocks := map[[2]bool]string{{false, false}: "█", {false, true}: "▀", {true, false}: "▄", {true, true}: " "}
	var picture []byte
	for y := -border; y < code.Size()+border; y += 2 {
		picture = append(picture, "\x1b[97;40m"...)
		for x := -border; x < code.Size()+border; x++ {
			picture = append(picture, blocks[[2]bool{code.Module(x, y), code.Module(x, y+1)}]...)
		}
		picture = append(picture, "\x1b[0m\n"...)
	}
	return picture
}
