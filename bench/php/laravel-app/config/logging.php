<?php

declare(strict_types=1);

// Laravel's default: deprecations go to the null channel.
return ['channels' => ['null' => ['driver' => 'monolog', 'handler' => Monolog\Handler\NullHandler::class]]];
