<?php

declare(strict_types=1);

return ['redis' => ['client' => 'phpredis', 'default' => ['host' => '127.0.0.1', 'port' => Bench\Driver::port()]]];
