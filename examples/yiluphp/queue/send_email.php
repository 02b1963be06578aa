<?php

// phpcs:disable PSR1.Classes.ClassDeclaration, Squiz.Classes.ValidClassName -- named in YiluPHP's way

declare(strict_types=1);

/** One of the application's queue classes. It stays as it is. */
class send_email
{
    /** @param array{to: string} $data */
    public function run(array $data): ?string
    {
        return $data['to'] === '' ? null : "mailed {$data['to']}";
    }
}
