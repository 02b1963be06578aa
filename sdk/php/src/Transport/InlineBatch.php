<?php

declare(strict_types=1);

namespace Drover\Transport;

use Drover\Support\Json;
use Drover\Support\JsonSlices;

/** @internal A batch that lives in this process. */
final class InlineBatch
{
    public readonly string $id;

    /** @var list<InlineJob> */
    public readonly array $members;

    /** @var array<array-key, string> The JSON of each field; emptied once the callbacks have been handed out. */
    private array $slices;

    public function __construct(string $json)
    {
        $this->slices = JsonSlices::of($json);
        $this->id = (string) Json::decode($this->slices['id']);
        $this->members = array_map(
            static fn (string $job): InlineJob => new InlineJob($job),
            array_values(JsonSlices::of($this->slices['jobs'])),
        );
    }

    /** @return array{id: string, total: int, pending: int, done: int, dead: int, cancelled: int} */
    public function view(): array
    {
        $counts = array_count_values(array_column($this->members, 'state'));
        $ended = [
            'done' => $counts['done'] ?? 0,
            'dead' => $counts['dead'] ?? 0,
            'cancelled' => $counts['cancelled'] ?? 0,
        ];
        $total = count($this->members);

        return ['id' => $this->id, 'total' => $total, 'pending' => $total - array_sum($ended), ...$ended];
    }

    /** @return list<InlineJob> The callbacks that are due, each only once. */
    public function takeCallbacks(): array
    {
        if ($this->slices === [] || ($view = $this->view())['pending'] > 0) {
            return [];
        }
        $succeeded = $view['done'] === $view['total'];
        $due = [$succeeded ? $this->slices['on_success'] ?? '' : '', $this->slices['on_finish'] ?? ''];
        $this->slices = [];

        return array_map(static fn (string $job): InlineJob => new InlineJob($job), array_values(array_filter($due)));
    }
}
