<?php

declare(strict_types=1);

namespace Drover\Support;

/** @internal A Process's timers, and when each is due. The caller tells the time. */
final class Timers
{
    /** @var array<array-key, array{due: float, every: float|null, callback: callable}> */
    private array $timers = [];

    private int $added = 0;

    /** @return string The name, or one made up. */
    public function add(?string $name, float $due, ?float $every, callable $callback): string
    {
        $name ??= '#' . ++$this->added;
        $this->timers[$name] = ['due' => $due, 'every' => $every, 'callback' => $callback];

        return $name;
    }

    public function cancel(string $name): bool
    {
        $found = isset($this->timers[$name]);
        unset($this->timers[$name]);

        return $found;
    }

    public function nextDue(): ?float
    {
        return $this->timers === [] ? null : min(array_column($this->timers, 'due'));
    }

    /**
     * Yields each timer that is due, the earliest first, for the caller to run.
     *
     * @param \Closure(): float $clock
     * @return \Generator<string, callable>
     */
    public function due(\Closure $clock): \Generator
    {
        $now = $clock();
        $due = array_filter($this->timers, static fn (array $timer): bool => $timer['due'] <= $now);
        uasort($due, static fn (array $a, array $b): int => $a['due'] <=> $b['due']);
        foreach ($due as $name => $timer) {
            // Any callback may cancel or replace any timer, its own included.
            if (($this->timers[$name] ?? null) !== $timer) {
                continue;
            }
            if ($timer['every'] === null) {
                unset($this->timers[$name]);
            }
            yield (string) $name => $timer['callback'];
            if ($timer['every'] !== null && ($this->timers[$name] ?? null) === $timer) {
                // Ticks stay on their first grid, and those that passed during a slow run are dropped.
                $passed = floor(($clock() - $timer['due']) / $timer['every']);
                $this->timers[$name]['due'] = $timer['due'] + ($passed + 1) * $timer['every'];
            }
        }
    }
}
