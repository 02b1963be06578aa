<?php

declare(strict_types=1);

namespace App;

/** One of the application's messages. It stays as it is. */
final class Welcome
{
    public function __construct(public readonly string $address)
    {
    }
}
