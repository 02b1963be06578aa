<?php

declare(strict_types=1);

namespace Drover;

/** Thrown by a handler: the job can never succeed, so it is dead at once. */
final class GiveUp extends \RuntimeException
{
    /** @param \Throwable|null $previous The cause, whose class and trace are recorded in place of this one's. */
    public function __construct(string $message = '', ?\Throwable $previous = null)
    {
        parent::__construct($message ?: $previous?->getMessage() ?? 'the handler gave up', 0, $previous);
    }
}
