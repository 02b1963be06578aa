<?php

declare(strict_types=1);

namespace Drover\Protocol;

/**
 * @internal Takes job after job from the node. This is the hot path: every call in it is paid for by every job.
 *
 * @psalm-type Frame = array{
 *     op?: string, ref: int, id: string, type: string, queue: string, attempt: int, previous?: bool, start_by?: int
 * }
 */
final class JobLoop
{
    public bool $stopping = false;

    /** Set by a skip, and kept until a job comes with no start-by time, which keeps the queue's order. */
    private bool $skipping = false;

    private readonly Baseline $baseline;

    /** @param \Closure(): void $beforeWaiting */
    public function __construct(
        private readonly Channel $channel,
        private readonly Handlers $handlers,
        private readonly \Closure $beforeWaiting,
    ) {
        $this->baseline = new Baseline();
    }

    public function run(): void
    {
        $channel = $this->channel;
        // An answer is held only for as long as it takes to see whether the next `taking` can share its write.
        $unsent = Frames::ready(true);
        while (!$this->stopping) {
            $line = $channel->buffered();
            if ($line === null) {
                $line = $this->wait($unsent);
                $unsent = '';
            }
            /** @var Frame|null $frame */
            $frame = json_decode($line, true);
            if (($frame['op'] ?? null) === 'job') {
                $unsent = $this->take($frame, $unsent);
            } else {
                $unsent .= $this->obey($frame['op'] ?? '', $frame['ref'] ?? 0);
            }
        }
        $channel->write($unsent);
    }

    private function wait(string $unsent): string
    {
        if ($this->channel->write($unsent)) {
            ($this->beforeWaiting)();
        }

        return ($this->stopping ? null : $this->channel->line()) ?? '{"op":"stop"}';
    }

    /**
     * @param Frame $frame
     * @return string The answer.
     */
    private function take(array $frame, string $unsent): string
    {
        $channel = $this->channel;
        $ref = $frame['ref'];
        $clock = intdiv((int) hrtime(true), 1000);
        $heard = $channel->write("{$unsent}{\"op\":\"taking\",\"ref\":{$ref},\"clock\":{$clock}}\n");
        $this->skipping = isset($frame['start_by'])
            && ($this->skipping || (int) hrtime(true) >= $frame['start_by'] * 1000);
        $payload = $channel->line();
        $previous = ($frame['previous'] ?? false) ? $channel->line() ?? false : null;
        if (!$heard || $payload === null || $previous === false) {
            $this->stopping = true;

            return '';
        }
        if ($this->skipping) {
            return "{\"op\":\"skipped\",\"ref\":{$ref}}\n";
        }
        $answer = $this->handlers->answer($frame, $payload, $previous, $channel);
        if (getmypid() !== $channel->owner) {
            // A fork has come back from the handler. The job and the pipes are its parent's.
            exit(str_starts_with($answer, '{"op":"done"') ? 0 : 1);
        }
        $this->baseline->restore();

        return $answer;
    }

    private function obey(string $op, int $ref): string
    {
        if ($op === 'stop') {
            $this->stopping = true;
        } elseif ($op === 'cancel') {
            $this->channel->forgetCancel($ref);
        } elseif ($op === 'message') {
            $this->channel->line();

            return Frames::refusal($ref, 'a worker takes no messages; send them to a process');
        }

        return '';
    }
}
