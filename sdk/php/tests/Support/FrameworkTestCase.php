<?php

namespace Drover\Tests\Support;

/** A small real application, whose jobs write lines to the file `notes`. */
abstract class FrameworkTestCase extends TestCase
{
    protected Node $node;

    protected function copyApplication(string $name): void
    {
        $this->succeed(['cp', '-R', dirname(__DIR__) . "/{$name}/.", '.']);
        touch($this->path('notes'));
    }

    /** Runs PHP with the node's address in its environment. */
    protected function php(string ...$arguments): string
    {
        return $this->succeed([PHP_BINARY, ...$arguments], $this->node->env());
    }

    protected function notes(): array
    {
        return file($this->path('notes'), FILE_IGNORE_NEW_LINES);
    }

    /** Waits until the queue has nothing left to run, so that a run too many would show. */
    protected function assertNotes(array $expected, string $queue = 'default'): void
    {
        self::eventually(function () use ($expected, $queue): bool {
            $enough = count($this->notes()) >= count($expected);
            $unfinished = array_diff_key(
                $this->node->client->queues()[$queue]['counts'] ?? [],
                array_flip(['done', 'dead', 'cancelled']),
            );

            return $enough && array_sum($unfinished) === 0;
        }, 'the notes ' . implode(', ', $expected));
        self::assertSame($expected, $this->notes());
    }

    protected static function secondsBetween(string $from, string $to): float
    {
        return (float) date_create($to)->format('U.v') - (float) date_create($from)->format('U.v');
    }
}
