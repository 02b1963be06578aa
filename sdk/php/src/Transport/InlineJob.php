<?php

declare(strict_types=1);

namespace Drover\Transport;

use Drover\Protocol\Handlers;
use Drover\Protocol\Link;
use Drover\Support\Ids;
use Drover\Support\Json;
use Drover\Support\JsonSlices;

/** @internal A job that lives in this process. It hears the same frames as a node would. */
final class InlineJob implements Link
{
    private const UNSET = ['delay', 'run_at', 'max_retries', 'backoff', 'timeout', 'unique', 'lane', 'then'];

    /** @var array{id: string, type: string, queue: string, payload: mixed, unique?: string, max_retries?: mixed} */
    public readonly array $fields;

    public string $state = 'ready';

    /** The result's JSON. */
    private string $result = 'null';

    /** @var array<array-key, string> The JSON of each field. */
    private readonly array $slices;

    private int $attempts = 0;

    /** @var array<string, mixed> */
    private array $story = [
        'started_at' => null,
        'finished_at' => null,
        'progress' => null,
        'note' => null,
        'error' => null,
        'history' => [],
    ];

    /** @var list<array{at: string, message: mixed}> */
    private array $log = [];

    /** @param list<string> $laterSteps What is left of the chain that this job is a step of. */
    public function __construct(
        string $json,
        private readonly ?string $previous = null,
        private readonly array $laterSteps = [],
    ) {
        $this->slices = JsonSlices::of($json);
        /** @var array{id?: string, type: string, queue?: string, payload?: mixed} $given */
        $given = Json::fields($json);
        $this->fields = ['id' => $given['id'] ?? Ids::next(), 'queue' => $given['queue'] ?? 'default']
            + $given + ['payload' => null];
        $this->story['created_at'] = self::now();
    }

    public function ended(): bool
    {
        return in_array($this->state, ['done', 'dead', 'cancelled'], true);
    }

    public function run(Handlers $handlers): void
    {
        $this->state = 'running';
        $this->story['started_at'] = self::now();
        ['id' => $id, 'type' => $type, 'queue' => $queue] = $this->fields;
        $frame = ['ref' => 0, 'id' => $id, 'type' => $type, 'queue' => $queue, 'attempt' => $this->attempts + 1];
        $this->send($handlers->answer($frame, $this->slices['payload'] ?? 'null', $this->previous, $this));
    }

    public function nextStep(): ?self
    {
        $steps = [...array_values(JsonSlices::of($this->slices['then'] ?? '[]')), ...$this->laterSteps];
        $next = array_shift($steps);

        return $next === null || $this->state !== 'done' ? null : new self($next, $this->result, $steps);
    }

    /** @return array<array-key, mixed> */
    public function view(): array
    {
        $unset = array_fill_keys(self::UNSET, null);

        return ['state' => $this->state, 'attempts' => $this->attempts, 'result' => Json::decode($this->result)]
            + $this->fields + $this->story + ['log' => $this->log, 'priority' => 1, 'front' => false] + $unset;
    }

    public function send(string $frames): bool
    {
        $frame = Json::fields($frames);
        match ($frame['op']) {
            'progress' => $this->story['progress'] = [
                'percent' => $frame['percent'],
                'message' => $frame['message'] ?? null,
            ],
            'log' => $this->log[] = ['at' => self::now(), 'message' => $frame['message']],
            'snooze' => $this->state = 'scheduled',
            default => $this->settle($frame, JsonSlices::of($frames)['result'] ?? 'null'),
        };

        return true;
    }

    public function cancelled(int $ref): bool
    {
        return $this->state === 'cancelled';
    }

    /** @param array<array-key, mixed> $frame */
    private function settle(array $frame, string $result): void
    {
        $this->attempts++;
        $this->result = $result;
        $allowed = $this->fields['max_retries'] ?? null;
        $this->state = match (true) {
            $this->state === 'cancelled' => 'cancelled',
            $frame['op'] === 'done' => 'done',
            isset($frame['give_up']), is_int($allowed) && $this->attempts > $allowed => 'dead',
            default => 'retrying',
        };
        $this->story['error'] = $frame['error'] ?? null;
        $this->story['note'] = $frame['note'] ?? null;
        $this->story['finished_at'] = $this->ended() ? self::now() : null;
        /** @var array<string, string>|null $error */
        $error = $frame['error'] ?? null;
        if ($error !== null) {
            error_log("drover: the job {$this->fields['type']} failed: " . implode("\n", $error));
        }
    }

    private static function now(): string
    {
        return (new \DateTimeImmutable('now', new \DateTimeZone('UTC')))->format('Y-m-d\TH:i:s.v\Z');
    }
}
