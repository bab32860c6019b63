package charts

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// maxStderr is how much of the end of a failed command's complaint is reported.
const maxStderr = 2000

// A limitedBuffer refuses to grow past its limit.
type limitedBuffer struct {
	buffer bytes.Buffer
	limit  int64
	err    error
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if int64(b.buffer.Len()+len(p)) > b.limit {
		b.err = fmt.Errorf("larger than the limit of %d MiB", b.limit>>20)
		return 0, b.err
	}
	return b.buffer.Write(p)
}

// output runs a command that was made with ctx, and returns its standard output.
func output(ctx context.Context, cmd *exec.Cmd, limit int64) ([]byte, error) {
	stdout, stderr := &limitedBuffer{limit: limit}, &limitedBuffer{limit: limit}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.WaitDelay = time.Second // A child of the command may hold the pipes open.
	err := cmd.Run()
	switch complaint := strings.TrimSpace(stderr.buffer.String()); {
	case stdout.err != nil:
		return nil, fmt.Errorf("its output is %w", stdout.err)
	case err == nil:
		return stdout.buffer.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case complaint != "":
		return nil, fmt.Errorf("%w: %s", err, strings.ToValidUTF8(complaint[max(0, len(complaint)-maxStderr):], ""))
	}
	return nil, err
}
