<?php

declare(strict_types=1);

namespace App;

/** Its handler, which stays as it is too. */
final class WelcomeHandler
{
    public function __invoke(Welcome $welcome): void
    {
        echo "welcomed {$welcome->address}\n";
    }
}
