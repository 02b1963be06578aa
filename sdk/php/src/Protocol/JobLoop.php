<?php

declare(strict_types=1);

namespace Drover\Protocol;

use Drover\Support\Json;

/**
 * @internal Takes job after job from the node. This is the hot path: every call in it is paid for by every job.
 *
 * @psalm-import-type JobFrame from Handlers
 */
final class JobLoop
{
    /** A job frame with no escapes in it, which this reads in a third of json_decode()'s time. */
    private const USUAL_JOB = '/^{"op":"job","ref":(\d+),"id":"([^"\\\\]*)","type":"([^"\\\\]*)","queue":"([^"\\\\]*)"'
        . ',"attempt":(\d+)(?:,"start_by":(\d+))?}$/';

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
        $parts = [];
        // An answer is held only for as long as it takes to see whether the next `taking` can share its write.
        $unsent = Frames::ready(true);
        while (!$this->stopping) {
            $line = $channel->buffered();
            if ($line === null) {
                $line = $this->wait($unsent);
                $unsent = '';
            }
            $unsent = preg_match(self::USUAL_JOB, $line, $parts) === 1
                ? $this->take([
                    'ref' => (int) $parts[1],
                    'id' => $parts[2],
                    'type' => $parts[3],
                    'queue' => $parts[4],
                    'attempt' => (int) $parts[5],
                    'start_by' => isset($parts[6]) ? (int) $parts[6] : null,
                ], $unsent)
                : $this->obey(Json::fields($line), $unsent);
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
     * @param JobFrame $frame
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

    /**
     * @param array<array-key, mixed> $frame
     * @return string What is now unsent.
     */
    private function obey(array $frame, string $unsent): string
    {
        $op = $frame['op'] ?? null;
        if ($op === 'job') {
            /** @var JobFrame $frame */
            return $this->take($frame, $unsent);
        }
        if ($op === 'stop') {
            $this->stopping = true;
        } elseif ($op === 'cancel') {
            $this->channel->forgetCancel((int) $frame['ref']);
        } elseif ($op === 'message') {
            $this->channel->line();
            $unsent .= Frames::refusal((int) $frame['ref'], 'a worker takes no messages; send them to a process');
        }

        return $unsent;
    }
}
