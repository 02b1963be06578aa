<?php

declare(strict_types=1);

namespace Drover;

/** What the node tells a worker or process about itself. */
final class Hello
{
    /**
     * @param string $app The `name` in drover.toml.
     * @param string $name The pool's or the process's.
     * @param int $index Counts from 0.
     * @param array<array-key, mixed> $args
     * @param list<string> $openQueues Those of the pool's queues that take a push with no token.
     */
    public function __construct(
        public readonly string $app = '',
        public readonly string $name = '',
        public readonly int $index = 0,
        public readonly array $args = [],
        public readonly array $openQueues = [],
    ) {
    }

    /** For workers whose jobs name the class to run: on an open queue, anyone could choose it. */
    public function refuseOpenQueues(string $framework): void
    {
        if ($this->openQueues !== []) {
            throw new \RuntimeException(
                "a {$framework} job chooses the code that runs, so its queue must not take pushes without a token;"
                . ' remove ' . implode(', ', $this->openQueues) . ' from open_queues in drover.toml',
            );
        }
    }
}
